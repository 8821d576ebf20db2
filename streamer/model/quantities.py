"""Parses and formats Kubernetes quantities exactly. They are summed in billionths, and rounded up once."""

import re
from functools import lru_cache

NANO = 10**9
MAX_AMOUNT = 2**63 - 1

_MAX_LENGTH = 1000
_QUANTITY = re.compile(r"([+-]?)([0-9]*)(?:\.([0-9]*))?(?:([KMGTPE]i)|([numkMGTPE])|[eE]([+-]?[0-9]+))?")
_BINARY = {"Ei": 2**60, "Pi": 2**50, "Ti": 2**40, "Gi": 2**30, "Mi": 2**20, "Ki": 2**10}
_EXPONENTS = {"E": 18, "P": 15, "T": 12, "G": 9, "M": 6, "k": 3, "m": -3, "u": -6, "n": -9}


@lru_cache(maxsize=4096)
def parse_nanos(text: str) -> int:
    """A quantity in billionths, rounded away from zero. Raises ValueError.

    The API server accepts `1e999999`, so a huge value saturates: one pod must not make a cluster unreadable.
    """
    found = _QUANTITY.fullmatch(text.strip()) if len(text) <= _MAX_LENGTH else None
    if found is None or not (found[2] or found[3]):
        raise ValueError(f"{text[:40]!r} is not a quantity such as 250m, 2 or 512Mi")
    sign, whole, fraction, binary, decimal, written = found.groups("")
    exponent = int(written) if written else _EXPONENTS.get(decimal, 0)
    exponent = max(-2 * _MAX_LENGTH, min(2 * _MAX_LENGTH, exponent)) + 9 - len(fraction)
    digits = int(whole + fraction) * _BINARY.get(binary, 1)
    nanos: int = digits * 10**exponent if exponent >= 0 else -(-digits // 10**-exponent)
    nanos = min(nanos, MAX_AMOUNT * NANO)
    return -nanos if sign == "-" else nanos


def amount_of(resource: str, nanos: int) -> int:
    """What the scheduler counts: millicores for cpu, whole units for the rest."""
    return min(-(-nanos // (NANO // 1000 if resource == "cpu" else NANO)), MAX_AMOUNT)


def parse_quantity(resource: str, text: str) -> int:
    return amount_of(resource, parse_nanos(text))


def format_quantity(resource: str, amount: int) -> str:
    """The shortest exact way to write an amount."""
    if resource == "cpu":
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    forms = [str(amount)]
    if amount and (resource in ("memory", "ephemeral-storage", "storage") or resource.startswith("hugepages-")):
        units = _BINARY | {suffix: 10**exponent for suffix, exponent in _EXPONENTS.items() if exponent > 0}
        forms = [f"{amount // unit}{suffix}" for suffix, unit in units.items() if amount % unit == 0] + forms
    return min(forms, key=len)
