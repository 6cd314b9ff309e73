import logging
import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def corpora():
    """The folder of real corpora."""
    if not os.environ.get("ATTNLAB_DATA"):
        pytest.skip("needs real corpora: point ATTNLAB_DATA at them")
    return Path(os.environ["ATTNLAB_DATA"]).resolve()


@pytest.fixture
def messages(caplog):
    """What attnlab tells the user."""
    log = logging.getLogger("attnlab")
    propagated, log.propagate = log.propagate, True
    with caplog.at_level(logging.INFO, "attnlab"):
        yield caplog
    log.propagate = propagated
