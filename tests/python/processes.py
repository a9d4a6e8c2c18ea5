"""For the tests that watch processes start and end."""

import time
from pathlib import Path

# Only so that a failure ends: no test passes by being quick.
PATIENCE = 180


def wait_for(condition):
    """Returns its first true value."""
    give_up = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.05)
    return value


def is_running(pid):
    try:
        status = Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False
    return status.rpartition(")")[2].split()[0] != "Z"
