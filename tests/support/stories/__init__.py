"""The stories that the end-to-end tests, the demo and the forecast trial play on a real cluster."""
