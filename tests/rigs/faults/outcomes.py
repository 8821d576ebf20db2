"""What came of each fault, and the table of a whole run."""

from collections import Counter
from typing import NamedTuple


class Outcome(NamedTuple):
    fault: str
    evictions: int = 0
    surges: int = 0
    failures: tuple[str, ...] = ()  # Each begins with its kind and a colon.
    runs: int = 1  # 0 for failures that belong to no one fault.


def table(outcomes) -> str:
    names = sorted({outcome.fault for outcome in outcomes}, key=str.lower)
    rows = {name: [outcome for outcome in outcomes if outcome.fault == name] for name in names} | {"All": outcomes}
    lines = ["| Fault | Runs | Evictions | Surges | Failed checks |", "|---|---|---|---|---|"]
    for name, row in rows.items():
        sums = [sum(getattr(outcome, column) for outcome in row) for column in ("runs", "evictions", "surges")]
        kinds = Counter(failure.partition(":")[0] for outcome in row for failure in outcome.failures)
        failed = ", ".join(f"{count} {kind}" for kind, count in kinds.most_common()) or "0"
        lines.append(f"| {name} | {' | '.join(map(str, sums))} | {failed} |")
    return "\n".join(lines)
