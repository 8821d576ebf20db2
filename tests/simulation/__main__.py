"""Many schedules: python -m tests.simulation --schedules 2000"""

import argparse
import sys
import time
from collections import Counter

from tests.simulation.schedule import run_schedule
from tests.simulation.world import hush


def main():
    parser = argparse.ArgumentParser(description="Seeded schedules of faults, against a fake cluster under fake time.")
    parser.add_argument("--schedules", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0, help="of the first schedule")
    parser.add_argument("--logs", action="store_true", help="show the roles' logs")
    options = parser.parse_args()
    if not options.logs:
        hush()
    totals = Counter(schedules=0, failed=0)
    for seed in range(options.seed, options.seed + options.schedules):
        totals["schedules"] += 1
        try:
            faults, world = run_schedule(seed)
        except Exception as error:
            totals["failed"] += 1
            print(f"seed {seed} FAILED: {error!r} {error.__cause__ or ''}", flush=True)
        else:
            judgement = world.judge()
            totals.update(faults=faults, evictions=len(world.cluster.evicted))
            totals.update({"overtaken by churn": judgement.overtaken, "caps reached": judgement.caps_reached})
        if totals["schedules"] % 100 == 0 or totals["schedules"] == options.schedules:
            figures = ", ".join(f"{count} {what}" for what, count in totals.items())
            print(f"{figures}; {time.process_time():.0f} s of CPU", flush=True)
    return bool(totals["failed"])


if __name__ == "__main__":
    sys.exit(main())
