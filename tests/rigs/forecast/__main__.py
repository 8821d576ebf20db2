"""Measures the forecast on the real scheduler, for the rules that no filter enforces. Exits 1 if under 99% help."""

import argparse
import itertools
import json
import sys
from pathlib import Path

from tests.rigs.forecast.trial import trials
from tests.support.stack.control_plane import ControlPlane
from tests.support.stories.loops import UNENFORCED_RULES

AIM = 0.99


def share(outcomes) -> str:
    return f"{sum(outcomes)} of {len(outcomes)}"


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.rigs.forecast", description=__doc__)
    parser.add_argument("--moves", type=int, default=300, help="stop after this many ordered moves")
    parser.add_argument("--first", type=int, default=100, help="the first seed")
    parser.add_argument("--misses", type=Path, metavar="FOLDER", help="keep a dump of the cluster before each miss")
    arguments = parser.parse_args()
    ordered, passed_up = ({rule: [] for rule in [*UNENFORCED_RULES, "All"]} for _ in range(2))
    with ControlPlane() as cluster:
        for seed in itertools.count(arguments.first):
            for number, trial in enumerate(trials(cluster, seed)):
                for row in (trial.rule, "All"):
                    (ordered if trial.ordered else passed_up)[row].append(trial.helped)
                if trial.ordered and not trial.helped:
                    print(f"seed {seed} missed. {trial.story}")
                    if arguments.misses:
                        arguments.misses.mkdir(parents=True, exist_ok=True)
                        (arguments.misses / f"{seed}-{number}.json").write_text(json.dumps(trial.before))
            print(f"seed {seed}: {share(ordered['All'])} helped so far", file=sys.stderr)
            if len(ordered["All"]) >= arguments.moves:
                break
    print(f"{'Rule':<26}{'Ordered, and helped':>22}{'WouldReturn, yet helped':>26}")
    for row in ordered:
        print(f"{row:<26}{share(ordered[row]):>22}{share(passed_up[row]):>26}")
    sys.exit(sum(ordered["All"]) < AIM * len(ordered["All"]))


if __name__ == "__main__":
    main()
