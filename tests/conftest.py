import signal

import pytest

import tempo
from tempo.api.examples import FOLDER

# A suite started in the background ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def bundled():
    """Load a bundled domain by name."""
    return lambda name, **overrides: tempo.load(FOLDER / f"{name}.yaml", **overrides)
