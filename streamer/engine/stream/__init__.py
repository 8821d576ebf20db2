"""The stream's own work: taking records in, trusting them, and publishing and ordering what is due."""
