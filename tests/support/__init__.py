"""What tests and rigs share: builders of objects, drivers of the core, and real servers (stack/)."""

from pathlib import Path

ROOT = Path(__file__).parents[2]  # Of the repository.
