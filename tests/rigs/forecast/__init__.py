"""How often the forecast of the scheduler's choice is right, measured on the real scheduler."""
