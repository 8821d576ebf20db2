"""Follows the evictions that were ordered, and derives pacing, back-offs and the breaker from how they went."""
