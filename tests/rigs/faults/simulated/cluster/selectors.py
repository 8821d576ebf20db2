"""Label selectors, as objects have them and as a list call's query has them."""

import functools
import re

_REQUIREMENT = re.compile(r"\s*(!?)([\w./-]+)\s*(?:(==|=|!=)\s*([\w.-]*)|\s(in|notin)\s*\(([^)]*)\))?\s*(?:,|$)")


def selects(selector, labels) -> bool:
    if "matchLabels" in selector and not selector["matchLabels"].items() <= labels.items():
        return False
    return "matchExpressions" not in selector or all(_meets(one, labels) for one in selector["matchExpressions"])


@functools.cache
def parse(text) -> dict:
    expressions, position = [], 0
    while position < len(text):
        if not (found := _REQUIREMENT.match(text, position)):
            raise ValueError(f"unreadable selector: {text}")
        negated, key, sign, value, word, values = found.groups()
        if sign or word:
            operator = "NotIn" if sign == "!=" or word == "notin" else "In"
            values = [value] if sign else [one.strip() for one in values.split(",")]
        else:
            operator = "DoesNotExist" if negated else "Exists"
        expressions.append({"key": key, "operator": operator, "values": values})
        position = found.end()
    return {"matchExpressions": expressions}


def _meets(expression, labels):
    key, operator = expression["key"], expression["operator"]
    if operator in ("In", "NotIn"):
        return (labels.get(key) in expression["values"]) == (operator == "In")
    return (key in labels) == (operator == "Exists")
