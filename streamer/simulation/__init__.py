"""Runs the core against something other than a live cluster."""
