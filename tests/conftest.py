import logging
import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from attnlab import registry
from attnlab.runs import plugins
from attnlab.source import rebinding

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


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def outputs(tmp_path_factory):
    """An `output_dir=` argument that tests share, so that each corpus is prepared once."""
    return f"output_dir={tmp_path_factory.mktemp('outputs')}"


@pytest.fixture(autouse=True)
def plugins_of_this_test_only(monkeypatch):
    """Tests patch attnlab to cause faults, which a real command refuses (tests/plugins/test_identity.py)."""
    monkeypatch.setattr("attnlab.job.plan.refuse_other_patches", lambda: None)
    yield
    plugins.activate(())
    for part in registry.imported_by_user():
        del registry._known.imported[str(part)]
    for patch in plugins._process.patches:  # a user would restart Python
        for change in patch.rebound:
            delattr(change.owner, change.name)
            if change.name in rebinding._originals[change.owner]:
                setattr(change.owner, change.name, rebinding._originals[change.owner][change.name])
    plugins._process.patches.clear()


@pytest.fixture(autouse=True, scope="session")
def ctrl_c_interrupts():
    """A shell starts a background job with SIGINT ignored, and some tests send that signal to themselves."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
