"""A kubernetes-sigs/descheduler policy, read as our settings. `--config` and `config import` share this."""

from streamer.settings.descheduler.translation import Translation, translate
from streamer.settings.descheduler.wrappers import is_descheduler_file

__all__ = ["Translation", "is_descheduler_file", "translate"]
