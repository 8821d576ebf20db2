"""Generates the documents of the public interface: a JSON Schema for each record, and AsyncAPI for the topics."""
