"""Implements the core, which does no I/O: records and the time go in, violations and commands come out."""
