import signal

import matplotlib
import pytest
from matplotlib import pyplot

from tests import forking

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def ctrl_c_works():
    """A test run that was started in the background ignores it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture
def forked_kernels(monkeypatch):
    forking.fork_kernels(monkeypatch.setattr)


@pytest.fixture
def forked_workers(monkeypatch):
    if forking.IS_AVAILABLE:
        monkeypatch.setattr(
            "joblib.externals.loky.backend.get_context", lambda _: forking.context()
        )
