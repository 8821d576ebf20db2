"""The settings: schema, loading and scopes."""
