"""`check` for the terminal: the summary, then each workload."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from streamer.cli.terminal import Screen, Span, counted, some
from streamer.model.records import Eviction, Violation

_PODS_SHOWN = 4
_LABEL_WIDTH = 9

Step = tuple[int, Eviction]  # With its place in the plan.


def show_report(
    screen: Screen,
    violations: Sequence[Violation],
    evictions: Sequence[Eviction],
    size: tuple[int, int],
    namespaces: Sequence[str],
) -> None:
    within = f" in {', '.join(namespaces)}" if namespaces else ""
    checked = f"Checked {counted(size[1], 'pod')} on {counted(size[0], 'node')}."
    if not violations and not evictions:
        screen.line(Span(f"No violations{within}. ", "good"), checked)
        return

    by_workload: defaultdict[tuple[str, str], list[Violation]] = defaultdict(list)
    for violation in violations:
        by_workload[violation.namespace, violation.workload].append(violation)
    steps: defaultdict[tuple[str, str], list[Step]] = defaultdict(list)
    for number, eviction in enumerate(evictions, 1):
        steps[eviction.pod.partition("/")[0], eviction.workload].append((number, eviction))

    found = f"{counted(len(violations), 'violation')} in {counted(len(by_workload), 'workload')}{within}"
    planned = f"{counted(len(evictions), 'eviction') if evictions else 'no eviction'} planned"
    screen.line(Span(f"{found}; {planned}.", "strong"))
    screen.line(Span(f"{checked} Nothing was changed.", "faint"))
    screen.line()
    screen.table(("Rule", "Violations", "Pods", "Blocked", "Evictions"), totals_by_rule(violations, evictions))
    if reasons := totals_by_reason(violations):
        screen.line()
        screen.table(("Blocked", "Violations", "Lifted by"), reasons)
    for namespace, workload in sorted(by_workload.keys() | steps.keys()):
        screen.line()
        screen.line(Span(f"{namespace} ", "faint"), Span(workload, "strong"))
        _show_workload(screen, by_workload[namespace, workload], steps[namespace, workload])


def show_violation(screen: Screen, violation: Violation) -> None:
    screen.line("  ", Span(f"{violation.rule}: ", "bad"), violation.message)
    names = [pod.partition("/")[2] for pod in violation.pods]
    if names:
        _detail(screen, Span("pods", "faint"), some(names, _PODS_SHOWN, violation.pod_count))
    if violation.blocked:
        _detail(screen, Span("blocked", "warning"), describe_block(violation))


def describe_block(violation: Violation) -> str:
    text = ": ".join(filter(None, (violation.blocked, violation.blocked_detail)))
    flag = violation.lifted_by
    return f"{text} (lifted by {flag})" if flag and flag not in text else text


def describe_move(eviction: Eviction) -> str:
    origin = f" from {eviction.node}" if eviction.node else ""
    return origin + (f", likely to {eviction.target}" if eviction.target else "")


def totals_by_rule(violations: Sequence[Violation], evictions: Sequence[Eviction]) -> list[Sequence[str | int]]:
    """Each rule with its violations, pods, blocked violations and evictions."""
    moves = Counter(eviction.rule for eviction in evictions)
    rows: list[Sequence[str | int]] = []
    for rule in sorted({violation.rule for violation in violations} | moves.keys()):
        own = [violation for violation in violations if violation.rule == rule]
        blocked = sum(violation.blocked is not None for violation in own)
        rows.append((rule, len(own), sum(violation.pod_count for violation in own), blocked, moves[rule]))
    return rows


def totals_by_reason(violations: Sequence[Violation]) -> list[tuple[str, int, str]]:
    """Each `blocked` value with its violations and the flag that lifts it, the commonest first."""
    reasons = Counter((each.blocked, each.lifted_by or "") for each in violations if each.blocked)
    return [(why, n, flag or "-") for (why, flag), n in sorted(reasons.items(), key=lambda item: (-item[1], item[0]))]


def _show_workload(screen: Screen, violations: Sequence[Violation], steps: Sequence[Step]) -> None:
    for violation in violations:
        show_violation(screen, violation)
        own = [step for step in steps if step[1].violation == violation.id]
        for step in own:
            _show_step(screen, step)
        if not own and violation.blocked is None:
            _detail(screen, Span("plan", "good"), "served by a move listed under another violation")
    listed = {violation.id for violation in violations}
    for step in steps:
        if step[1].violation not in listed:
            screen.line("  ", Span(f"{step[1].rule}: ", "warning"), step[1].message)
            _show_step(screen, step)


def _show_step(screen: Screen, step: Step) -> None:
    number, eviction = step
    verb = "replace, then evict" if eviction.method == "surge" else "evict"
    _detail(screen, Span(f"step {number}", "good"), f"{verb} {eviction.pod.partition('/')[2]}{describe_move(eviction)}")


def _detail(screen: Screen, label: Span, text: str) -> None:
    screen.line("    ", Span(f"{label.text} ".ljust(_LABEL_WIDTH), label.tone), text)
