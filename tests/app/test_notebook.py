import json
import os
import re
import shutil
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

import attnlab
from attnlab.config.compose import check_effects
from attnlab.launch.backup import Backup
from attnlab.runs.composer import Composer

ROOT = Path(__file__).parents[2]
NOTEBOOK = json.loads((ROOT / "notebooks" / "train_qa_colab.ipynb").read_text(encoding="utf-8"))
CELLS = {cell["id"]: "".join(cell["source"]) for cell in NOTEBOOK["cells"] if cell["cell_type"] == "code"}


@pytest.fixture
def colab(monkeypatch):
    module = SimpleNamespace(drive=Mock(), files=Mock())
    monkeypatch.setitem(sys.modules, "google.colab", module)
    return module


def settings():
    names = {}
    exec(CELLS["settings"], names)
    return names


def test_the_settings_describe_the_large_run():
    composed = Composer().compose(settings()["OVERRIDES"])
    check_effects([composed])
    config = composed.config
    assert (config.task, config.data.name, config.data.limit_train) == ("qa", "gooaq", 850_000)


def test_the_cells_use_only_stable_names():
    code = "\n".join(CELLS.values())
    used = set(re.findall(r"\battnlab\.(\w+)", code)) - {"zip"}
    assert "from attnlab" not in code and {"train_with_backups"} <= used <= set(attnlab.__all__)


def test_an_unset_project_is_explained(colab):
    with pytest.raises(SystemExit, match="In the first cell"):
        exec(CELLS["install"], settings())


@pytest.mark.slow
def test_the_cells_train_resume_after_a_disconnect_and_download(colab, pairs, tmp_path, monkeypatch, capsys):
    # Building the project needs the network, so pip gets an empty wheel and the cells use this checkout.
    wheel = tmp_path / "project-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("project-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: project\nVersion: 1\n")
        archive.writestr("project-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("project-1.dist-info/RECORD", "")
    monkeypatch.setenv("PIP_TARGET", str(tmp_path / "installed"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "src"), prepend=os.pathsep)
    names, work, drive = settings(), tmp_path / "work", tmp_path / "drive"
    tiny = (
        "data=file task=qa data.limit_train=100 data.limit_eval=8 model.d_model=16 model.d_ff=32 model.layers=1 "
        "train.epochs=8 train.batch_tokens=100 train.checkpoint_every=5 optimizer.warmup=5 "
        "train.precision=fp32 device=cpu threads=1"
    )
    by_key = {each.split("=")[0]: each for each in [*names["OVERRIDES"], *tiny.split(), f"data.path={pairs}"]}
    names |= {"PROJECT": str(wheel), "OVERRIDES": list(by_key.values()), "MINUTES_BETWEEN_COPIES": 0.001}
    names |= {"WORK_FOLDER": str(work), "DRIVE_FOLDER": str(drive)}
    exec(CELLS["install"], names)
    assert (tmp_path / "installed" / "project-1.dist-info").is_dir()

    # A disconnect leaves Drive as it is at that moment: here, half way through the copy after the first with a state.
    left, save = tmp_path / "drive-at-the-disconnect", Backup.save

    def save_and_watch(backup, writers=()):
        save(backup, writers)
        newest = backup.archives[backup.number % 2]
        with zipfile.ZipFile(newest) as archive:
            if not left.exists() and any(name.endswith(".pt") for name in archive.namelist()):
                shutil.copytree(drive, left)
                (left / backup.archives[(backup.number + 1) % 2].name).write_bytes(newest.read_bytes()[:5000])

    with monkeypatch.context() as patch:
        patch.setattr(Backup, "save", save_and_watch)
        exec(CELLS["train"], names)
    undisturbed = attnlab.load("latest", output_dir=str(work / "outputs"))
    weights = (undisturbed.folder / "model.safetensors").read_bytes()
    shutil.rmtree(work)
    capsys.readouterr()

    names |= {"DRIVE_FOLDER": str(left), "MINUTES_BETWEEN_COPIES": 15}
    for cell in ("train", "aggregate", "download"):
        exec(CELLS[cell], names)
    printed = capsys.readouterr().out
    assert "is incomplete or damaged" in printed and "Resuming after step" in printed
    shutil.unpack_archive(colab.files.download.call_args.args[0], tmp_path / "home")
    resumed = attnlab.load("latest", output_dir=str(tmp_path / "home" / "outputs"))
    assert (resumed.folder / "model.safetensors").read_bytes() == weights
    assert resumed.id in (tmp_path / "home/results/colab/runs.csv").read_text(encoding="utf-8")
