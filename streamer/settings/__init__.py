"""Defines, loads and validates the settings, and resolves their scopes."""
