"""Translates a kubernetes-sigs/descheduler policy into our settings, for `--config` and `config import`."""
