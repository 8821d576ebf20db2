"""The benchmark runs, and notices a wrong answer. No test here looks at a time."""

from xml.etree import ElementTree

import pytest

from streamer.settings.schema import Settings
from tests.rigs.benchmark import clusters, commands, core, plot, records
from tests.rigs.benchmark.figures import Figure, Point


@pytest.mark.parametrize("mix", clusters.MIXES)
def test_the_planted_faults_are_found_and_outlast_rollouts(mix):
    driven = core.Driven(clusters.build(mix, 60), Settings())
    before = driven.published

    driven.one_by_one(records.storm(driven.cluster.workloads[:12], 1))

    driven.verify()
    assert driven.published > before


def test_a_missed_or_invented_violation_fails_the_run():
    cluster = clusters.build("standard", 60)
    right = [(rule, f"Deployment/{name}") for rule, name in cluster.planted]
    cluster.verify(right)
    for wrong in (right[1:], [*right, ("PodAffinity", "Deployment/app3")]):
        with pytest.raises(AssertionError, match="missed"):
            cluster.verify(wrong)


def test_the_records_are_what_an_informer_would_publish():
    cluster = clusters.Cluster(60, clusters.build("standard", 60).workloads[:4])
    assert list(records.snapshot(cluster)) == [records.record(records.slim(each)) for each in cluster.manifests()]


def test_check_cures_each_fault_with_one_eviction():
    cluster = clusters.build("standard", 60)
    assert commands.checked(cluster, commands.dump(cluster)).peak > 0


def test_a_figure_says_whether_it_meets_its_target():
    assert "MISSED" in str(Figure("slow", 1.6, "x", at_most=1.5))
    assert "MISSED" in str(Figure("few", 0.1, "x", at_least=0.2))
    assert not Figure("none", 0, "", at_most=0).missed


def test_the_plot_has_a_line_for_each_series():
    points = [Point(series, pods, seconds) for series, seconds in (("a", 0.01), ("b", 100)) for pods in (10, 1000)]
    lines = ElementTree.fromstring(plot.draw(points)).findall("{*}polyline")
    slow, quick = (int(line.get("points").rpartition(",")[2]) for line in lines)
    assert slow < quick  # SVG counts from the top.
