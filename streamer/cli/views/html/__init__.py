"""Renders `check --output html` as one page that needs no network and no script."""
