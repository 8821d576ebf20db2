from streamer.settings.descheduler.differences import DIFFERENCES
from streamer.settings.descheduler.plugins import PLUGINS
from tests.rigs.comparison.running import evictions_by, with_streamer
from tests.rigs.comparison.scenarios import SCENARIOS


def test_each_plugin_has_a_scenario_in_which_both_act_and_any_difference_is_a_known_one():
    assert {scenario.plugin for scenario in SCENARIOS} == set(PLUGINS)
    for scenario in SCENARIOS:
        assert scenario.ours and scenario.theirs
        assert bool(scenario.because) == (scenario.ours != scenario.theirs)
        assert set(scenario.because) <= set(DIFFERENCES)


def test_streamer_acts_on_each_plugins_policy(cluster, streamer, tmp_path):
    evictions = evictions_by(with_streamer(streamer), cluster, tmp_path)
    assert evictions == {scenario.name: scenario.ours for scenario in SCENARIOS}
