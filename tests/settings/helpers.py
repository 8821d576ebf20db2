import pytest

from streamer.settings.given import SettingsError
from streamer.settings.loading import Configuration
from streamer.settings.schema import Count, RuleSettings
from streamer.settings.validation import RuleSchema
from streamer.settings.values import Duration


class AgeArguments(RuleSettings, frozen=True, kw_only=True):
    max_age: Duration = Duration(60)
    restarts: Count = 0
    reasons: tuple[str, ...] = ()


# Loading knows rules only through this mapping, so its tests have rules of their own.
RULES = {
    "Duplicates": RuleSchema(RuleSettings, evicts=True),
    "Unplaceable": RuleSchema(RuleSettings, evicts=False),
    "Age": RuleSchema(AgeArguments, evicts=True),
}


def load(content="", environ=None, **flags):
    content = content.encode() if isinstance(content, str) else content
    return Configuration(RULES, "s.yaml", environ or {}, flags).parse(content)


def refusal(content="", environ=None, **flags):
    with pytest.raises(SettingsError) as caught:
        load(content, environ, **flags)
    return str(caught.value)
