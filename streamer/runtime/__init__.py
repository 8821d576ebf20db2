"""Provides what every long-running process needs: health, metrics, logs, reloading of settings, and retries."""
