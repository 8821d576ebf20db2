"""The scheduler's filters and scores."""
