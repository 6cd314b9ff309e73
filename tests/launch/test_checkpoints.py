import errno
import hashlib
import io
import os
import sys
from pathlib import Path

import pytest
import torch

from attnlab import files
from attnlab.errors import UserError
from attnlab.job.checkpoints import Checkpoints
from tiny import ROOT, command

MEASURE = """
import sys, torch
from pathlib import Path
from attnlab.job.checkpoints import Checkpoints

def megabytes(field):
    return int(Path("/proc/self/status").read_text().split(field + ":")[1].split()[0]) / 1024

def peak(work):
    Path("/proc/self/clear_refs").write_text("5")
    work()
    return megabytes("VmHWM") - empty

def save():
    state = {"weights": [torch.ones(2**20) for _ in range(50)]}
    checkpoints.save(state), checkpoints.save(state)

checkpoints = Checkpoints(Path.cwd())
empty = megabytes("VmRSS")
print(peak(save) / 200, peak(checkpoints.load) / 200)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_saving_and_resuming_hold_the_state_once(tmp_path):
    done = command("-c", MEASURE, cwd=tmp_path, program=[sys.executable], env={"PYTHONPATH": str(ROOT / "src")})
    ratios = [float(each) for each in done.stdout.split()]
    assert len(ratios) == 2 and all(0.9 < ratio < 1.3 for ratio in ratios), done


def test_the_file_is_a_checksum_and_what_torch_saved(tmp_path):
    Checkpoints(tmp_path).save({"step": torch.tensor(1)})
    content = (tmp_path / "state-0.pt").read_bytes()
    assert content[:32] == hashlib.sha256(content[32:]).digest()
    later = io.BytesIO()
    torch.save({"saves": 2, "trainer": {"step": torch.tensor(2)}}, later)
    (tmp_path / "state-1.pt").write_bytes(hashlib.sha256(later.getvalue()).digest() + later.getvalue())
    assert Checkpoints(tmp_path).load() == {"step": 2}


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_keeps_the_earlier_state(tmp_path):
    checkpoints = Checkpoints(tmp_path)
    checkpoints.save({"step": 1})
    (tmp_path / ".state-1.pt.partial").symlink_to("/dev/full")
    with pytest.raises(UserError, match=r"No space left.*Free some space"):
        checkpoints.save({"step": 2, "weights": torch.ones(100_000)})
    assert checkpoints.load() == {"step": 1}


@pytest.mark.slow
@pytest.mark.parametrize("refusals", [2, 10**6])
def test_a_file_that_a_reader_holds_on_windows_is_replaced_once_it_is_free(refusals, tmp_path, monkeypatch):
    path, replace, calls = tmp_path / "run.json", Path.replace, []
    path.write_bytes(b"old")

    def refusing(source, target):
        calls.append(1)
        if len(calls) <= refusals:
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(Path, "replace", refusing)
    monkeypatch.setattr(files, "REPLACE_SECONDS", 0.5)
    if refusals == 2:
        files.write_atomically(path, b"new")
    else:
        with pytest.raises(UserError, match="Close any program"):
            files.write_atomically(path, b"new")
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (b"new" if refusals == 2 else b"old", [path])
