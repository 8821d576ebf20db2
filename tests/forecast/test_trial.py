from tests.forecast.trial import trials


def test_ordered_moves_help_on_the_real_scheduler(cluster):
    ordered = [trial for trial in trials(cluster, seed=100) if trial.ordered]
    assert len(ordered) >= 5
    assert [trial.story for trial in ordered if not trial.helped] == []
