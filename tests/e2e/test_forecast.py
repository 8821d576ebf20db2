from tests.rigs.forecast.trial import trials

# The scheduler gives an image of 100 MiB 8 points at most. A larger one can outweigh the margin.
WITHIN_THE_MARGIN = (30, 50, 80, 100)
ENOUGH_MOVES = 5


def test_ordered_moves_help_on_the_real_scheduler_while_images_weigh_less_than_the_margin(cluster):
    ordered = []
    for seed in range(100, 110):  # The scheduler breaks ties at random, so what a seed yields varies.
        ordered += [trial for trial in trials(cluster, seed, WITHIN_THE_MARGIN) if trial.ordered]
        if len(ordered) >= ENOUGH_MOVES:
            break
    assert len(ordered) >= ENOUGH_MOVES
    assert [trial.story for trial in ordered if not trial.helped] == []
