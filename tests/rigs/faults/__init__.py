"""Faults on the real stack. docs/safety-testing.md has the method."""
