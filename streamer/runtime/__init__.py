"""What every long-running process needs: health, the metrics endpoint, logs, reloading of settings, and retries."""
