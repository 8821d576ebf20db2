"""Plain data: slim objects, records, labels and quantities."""
