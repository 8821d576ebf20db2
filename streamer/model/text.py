"""Makes other people's text safe to show."""


def printable(text: str) -> str:
    """The text on one line, with anything that a terminal would obey spelled out instead."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)
