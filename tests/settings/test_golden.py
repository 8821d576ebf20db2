from pathlib import Path

from streamer.cli.options import known_rules
from streamer.settings.loading import Configuration
from streamer.settings.schema import PROTECTIONS, Limits, Timings, Window
from streamer.settings.scopes import Policy, Subject, cluster_scopes, covers, fold
from tests.support import ROOT

CONFIG = ROOT / "config"
GOLDEN = Path(__file__).with_name("golden.yaml")


def policy(path, cluster, subject):
    settings = Configuration(known_rules(), path).settings
    return fold(scope for scope in cluster_scopes(settings, cluster) if covers(scope.match, subject))


def test_the_golden_file_means_what_it_did():
    settings = Configuration(known_rules(), GOLDEN).settings
    assert (settings.cluster, settings.brokers) == ("prod-eu", "kafka-0:9092,kafka-1:9092")
    assert (settings.kubeconfig, settings.context) == ("/etc/streamer/kubeconfig", "admin")
    assert (settings.listen, settings.output, settings.log_level) == ("127.0.0.1:8080", "json", "warning")
    assert settings.only_rules == ("Duplicates", "TopologySpread", "NodeTaints")
    assert settings.timings == Timings(
        heartbeat=2,
        stale_after=20,
        command_lifetime=90,
        replacement_deadline=600,
        backoff=3600,
        breaker_cooldown=120,
        lease=12,
    )
    assert policy(GOLDEN, "prod-eu", Subject("team-a", {"env": "prod"}, ("Deployment",), {})) == Policy(
        rules={"Duplicates": {"mode": "evict"}, "NodeTaints": {"mode": "off"}},
        protections=frozenset(PROTECTIONS) - {"ScratchVolume"},
        limits=Limits(
            window=300,
            per_node=1,
            per_namespace=2,
            per_cluster=30,
            per_workload_daily=4,
            in_flight_per_node=6,
            in_flight_per_namespace=7,
            in_flight_per_cluster=8,
        ),
        settle=0,
        windows=(Window(cron="0 22 * * Mon-Fri", duration=21600, time_zone="Europe/Berlin"),),
        surge=True,
        movable_kinds=("CloneSet",),
        schedulers=("default-scheduler", "packer"),
        margin=20,
        fit_strategy="MostAllocated",
    )


def test_every_part_of_a_match_must_hold():
    subject = Subject("team-a", {"env": "prod"}, ("Deployment", "ReplicaSet"), {"tier": "web"})
    assert policy(GOLDEN, "dev", subject).surge
    assert policy(GOLDEN, "dev", subject).windows == ()
    for change in (
        {"namespace": "other"},
        {"namespace": "team-data"},
        {"namespace_labels": {}},
        {"owner_kinds": ("StatefulSet",)},
        {"labels": {"tier": "db"}},
    ):
        assert not policy(GOLDEN, "dev", subject._replace(**change)).surge, change


def test_the_recommended_settings_lift_the_system_protections_for_deployments_alone():
    def lifted(*kinds):
        return set(PROTECTIONS) - policy(CONFIG / "recommended.yaml", "c", Subject("a", {}, kinds, {})).protections

    assert lifted("Deployment", "ReplicaSet") == {"ScratchVolume", "SystemCritical", "SystemNamespace"}
    assert lifted("StatefulSet") == lifted("ReplicaSet") == {"ScratchVolume"}
