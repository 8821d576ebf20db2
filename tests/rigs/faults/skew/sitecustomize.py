"""With this folder on PYTHONPATH, a process's wall clock is off by $TEST_CLOCK_SKEW seconds."""

import os
import time

_real, _skew = time.time, float(os.environ["TEST_CLOCK_SKEW"])
time.time = lambda: _real() + _skew
