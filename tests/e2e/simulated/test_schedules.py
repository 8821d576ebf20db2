import pytest

from tests.rigs.faults.simulated.schedule import run_schedule


@pytest.mark.parametrize("seed", range(8))
def test_a_schedule_of_operations_and_faults_breaks_no_promise(seed):
    _, world = run_schedule(seed)
    assert not world.breaches
