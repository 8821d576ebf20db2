"""The synchronous core: records and the time go in, violations and commands come out."""
