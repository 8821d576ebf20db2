"""What was ordered and how it went, and the brakes that follow from that."""
