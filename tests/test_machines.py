"""Other people's systems, GPUs and shells, as imitations."""

import os
import platform
import shlex
import sys
import sysconfig
from types import SimpleNamespace

import pytest
import torch

from attnlab import cli
from attnlab.cli.platforms import platform_problem
from attnlab.errors import UserError, is_out_of_memory
from attnlab.job import resources
from attnlab.job.plan import Planner
from attnlab.messages import shell_word
from attnlab.runs.composer import Composer
from attnlab.training.cards import describe_cards, lacks_code
from attnlab.training.machine import pick_device
from tiny import ROOT, TINY, command


@pytest.mark.parametrize(
    ("system", "machine", "build", "version", "python", "expected"),
    [
        ("Darwin", "x86_64", "macosx-10.9-universal2", "14.2", (3, 12), "Intel Macs"),
        ("Darwin", "arm64", "macosx-10.9-universal2", "13.6.1", (3, 12), "macOS 14"),
        ("Darwin", "arm64", "macosx-10.9-universal2", "26.0", (3, 12), None),
        ("Windows", "ARM64", "win-arm64", "", (3, 13), "Python for x64"),
        ("Windows", "ARM64", "win-amd64", "", (3, 13), None),
        ("Linux", "x86_64", "linux-x86_64", "2.36", (3, 15), "this is 3.15"),
        ("Linux", "x86_64", "linux-x86_64", "2.17", (3, 11), "glibc 2.28"),
        ("Linux", "aarch64", "linux-aarch64", "2.28", (3, 14), None),
    ],
)
def test_a_system_without_a_wheel_is_named(system, machine, build, version, python, expected, monkeypatch):
    facts = {"system": system, "machine": machine, "mac_ver": (version,), "libc_ver": ("glibc", version)}
    with monkeypatch.context() as patch:
        for name, value in facts.items():
            patch.setattr(platform, name, lambda value=value: value)
        patch.setattr(sysconfig, "get_platform", lambda: build)
        patch.setattr(sys, "version_info", python)
        problem = platform_problem()
    assert expected in problem if expected else problem is None


@pytest.fixture
def card(monkeypatch):
    def install(name, capability, built_for="sm_75 sm_80 sm_86 sm_90 sm_100 sm_120 compute_120"):
        answers = {
            "is_available": True,
            "device_count": 1,
            "get_device_name": name,
            "get_device_capability": capability,
            "get_arch_list": built_for.split(),
            "get_device_properties": SimpleNamespace(total_memory=16e9),
        }
        for function, answer in answers.items():
            monkeypatch.setattr(torch.cuda, function, lambda *_, answer=answer: answer)
        return describe_cards()[0]

    return install


def test_cards_that_the_build_lacks(card):
    for name, capability in (("V100", (7, 0)), ("P100", (6, 0)), ("GTX 1080", (6, 1))):
        assert name in lacks_code(card(name, capability)) and "CUDA 12.6" in lacks_code(card(name, capability))
        assert not lacks_code(card(name, capability, "sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90"))
    assert not any(lacks_code(card("x", capability)) for capability in ((7, 5), (8, 9), (12, 0), (13, 0)))
    assert "newer build" in lacks_code(card("RTX 5090", (12, 0), "sm_70 sm_90 sm_90a"))
    assert (card("T4", (7, 5))["bf16"], card("A100", (8, 0))["bf16"]) == (False, True)


@pytest.fixture
def driver(tmp_path, monkeypatch):
    """nvidia-smi lists a card that PyTorch does not see."""
    if sys.platform == "win32" or torch.cuda.is_available():
        pytest.skip("needs a shell script, and no real GPU")
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho NVIDIA GeForce RTX 4060\n", encoding="ascii")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.delenv("ATTNLAB_DEVICE", raising=False)
    monkeypatch.setattr("attnlab.job.plan.has_mps", lambda: False)
    resources.unused_gpu.cache_clear()
    yield
    resources.unused_gpu.cache_clear()


@pytest.mark.slow
def test_the_doctor_names_each_problem_with_its_remedy(driver, here, capsys, monkeypatch):
    monkeypatch.setattr("attnlab.cli.doctor.shutil", SimpleNamespace(which=lambda _: None))
    (here / "root" / "ptb").mkdir(parents=True)
    (here / "root" / "ptb" / "train.txt").write_text("a\n", encoding="ascii")
    assert cli.run("doctor", ["data.root=root"]) == 1
    lines = capsys.readouterr().out.splitlines()
    for words in (
        ("ok", f"torch {torch.__version__}"),
        ("problem", "RTX 4060", "build for CUDA"),
        ("note", "XeLaTeX is missing"),
        ("ok", "ptb", "a copy"),
        ("ok", "grammar", "built in"),
    ):
        assert any(all(word in line for word in words) for line in lines), words


def test_the_doctor_runs_before_anything_is_installed(here):
    done = command(cwd=here, program=[sys.executable, "-S", "-E", str(ROOT / "scripts" / "doctor.py")])
    assert (done.returncode, done.stderr) == (1, "") and "pip install -r requirements.txt" in done.stdout


@pytest.mark.parametrize(
    "text",
    [
        "DefaultCPUAllocator: not enough memory: you tried to allocate 8 bytes.",
        "DefaultCPUAllocator: can't allocate memory: you tried to allocate 8 bytes. Error code 12",
        "MPS backend out of memory (MPS allocated: 0 bytes, other allocations: 0 bytes, max allowed: 7.93 GB).",
        "Invalid buffer size: 36.00 GB",
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
    ],
)
def test_running_out_of_memory_is_recognised(text, capsys):
    def fail():
        raise RuntimeError(text)

    assert cli.guarded(fail) == 1 and capsys.readouterr().err.startswith("Error: Out of memory.")
    assert not is_out_of_memory(RuntimeError("mat1 and mat2 shapes cannot be multiplied"))


PORTABLE = {
    "seed=0,1,2": "seed=0,1,2",
    "tag='2nd'": "\"tag='2nd'\"",
    r"data.path='C:\My data\a.tsv'": "\"data.path='C:\\My data\\a.tsv'\"",
    "data.path='数据/评论.csv'": "\"data.path='数据/评论.csv'\"",
    "data.split=[8,1,1]": '"data.split=[8,1,1]"',
}


def test_printed_arguments_suit_powershell_and_bash(monkeypatch):
    assert {argument: shell_word(argument) for argument in PORTABLE} == PORTABLE
    awkward = ["tag='$5'", r"data.root='\\server\a'", "tag='“a” ‘b’'"]
    monkeypatch.setattr(sys, "platform", "linux")
    assert shlex.split(" ".join(map(shell_word, [*PORTABLE, *awkward]))) == [*PORTABLE, *awkward]
    monkeypatch.setattr(sys, "platform", "win32")
    assert list(map(shell_word, awkward)) == ["'tag=''$5'''", r"'data.root=''\\server\a'''", "'tag=''“a” ‘‘b’’'''"]


@pytest.fixture
def plan(outputs):
    return lambda *keys: Planner().plan(Composer().compose([*TINY, "device=auto", outputs, *keys])).config


@pytest.mark.slow
def test_training_warns_of_an_unused_card_and_refuses_one_without_code(driver, card, plan, messages, monkeypatch):
    assert plan().device == "cpu" and "RTX 4060" in messages.text
    old = card("Tesla V100", (7, 0))
    for module in ("resources", "plan"):
        monkeypatch.setattr(f"attnlab.job.{module}.gpu_cards", lambda _: [old])
    for start in (plan, lambda: pick_device("auto")):
        with pytest.raises(UserError, match="does not support the Tesla V100"):
            start()
    assert plan("device=cpu").device == "cpu"


def test_the_environment_can_keep_auto_off_a_broken_mps(plan, monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr("attnlab.job.plan.has_mps", lambda: True)
    monkeypatch.setenv("ATTNLAB_DEVICE", "cpu")
    assert pick_device("auto").type == plan().device == "cpu"
    assert "ATTNLAB_DEVICE: cpu" in (ROOT / ".github" / "workflows" / "tests.yml").read_text(encoding="utf-8")
