"""The public interface as documents: a JSON Schema for each record, and AsyncAPI for the topics."""
