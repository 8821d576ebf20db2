"""Does the stream's own work: it reads records, checks that they are fresh, and publishes and orders what is due."""
