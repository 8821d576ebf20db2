"""Defines the plain data that all layers share: slim objects, records, labels and quantities."""
