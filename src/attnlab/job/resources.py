"""The cores, memory and GPUs that this process may use, found without importing torch."""

import json
import os
import platform
import shutil
import subprocess
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import psutil

from attnlab.errors import UserError
from attnlab.files import digest
from attnlab.training import cards

CGROUP = Path("/sys/fs/cgroup")
PROBE = "import json, runpy, sys; print(json.dumps(runpy.run_path(sys.argv[1])['describe_cards']()))"


def usable_cores() -> int:
    """Physical cores, within the CPU affinity and a container's quota."""
    limits = [psutil.cpu_count(logical=False) or os.cpu_count() or 1]
    if limits[0] == 1:  # a small virtual machine shows its two processors as one core
        limits = [os.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        numbers = _cgroup_numbers(*files)
        if len(numbers) == 2:
            limits.append(max(1, numbers[0] // numbers[1]))
    return min(limits)


def total_memory() -> int:
    limits = _cgroup_numbers("memory.max") + _cgroup_numbers("memory/memory.limit_in_bytes")
    return min(psutil.virtual_memory().total, *limits, sys.maxsize)


def free_memory() -> int:
    return min(psutil.virtual_memory().available, total_memory())


def _cgroup_numbers(*files: str) -> list[int]:
    """Empty where there is no such file or no limit, which is written `max` or -1."""
    with suppress(OSError):
        words = [word for name in files for word in (CGROUP / name).read_text(encoding="ascii").split()]
        return [int(word) for word in words] if all(word.isdigit() for word in words) else []
    return []


def gpus(output_dir: str) -> list[bool]:
    """For each CUDA device, whether it has bf16."""
    return [card["bf16"] for card in gpu_cards(output_dir)]


@cache
def gpu_cards(output_dir: str) -> list[cards.Card]:
    """Asked of torch in another process, once a boot."""
    has_driver = shutil.which("nvidia-smi") or any(Path(path).exists() for path in ("/dev/nvidiactl", "/dev/kfd"))
    if not has_driver or version("torch").endswith("+cpu"):
        return []
    visible = [os.environ.get(name) for name in ("CUDA_VISIBLE_DEVICES", "SLURM_JOB_ID")]
    key = digest([platform.node(), psutil.boot_time(), sys.executable, version("torch"), visible])
    path = Path(output_dir).expanduser() / "cache" / f"cards-{key}.json"
    with suppress(OSError, ValueError):
        return list(json.loads(path.read_bytes()))
    answer = subprocess.run([sys.executable, "-c", PROBE, cards.__file__], capture_output=True, text=True, check=False)
    if answer.returncode:
        raise UserError(f"PyTorch cannot query the GPUs: {answer.stderr.strip()[-300:]} Use device=cpu.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(answer.stdout.splitlines()[-1], encoding="ascii")
    return list(json.loads(path.read_bytes()))


@cache
def unused_gpu() -> str | None:
    """For a machine where PyTorch sees no GPU: the cause and the remedy, if NVIDIA's driver does see one."""
    program = shutil.which("nvidia-smi")
    if not program or "CUDA_VISIBLE_DEVICES" in os.environ:
        return None
    with suppress(OSError, subprocess.SubprocessError):
        query = [program, "--query-gpu=name", "--format=csv,noheader"]
        for name in subprocess.check_output(query, text=True, stderr=subprocess.DEVNULL, timeout=10).splitlines():
            return (
                f"PyTorch cannot use this machine's {name.strip()}, and has only the CPU. Either this PyTorch is "
                "built for the CPU only, as pip's default is on Windows, or NVIDIA's driver is too old for it. "
                f"Run `python -m pip uninstall torch` and install a build for CUDA ({cards.BUILDS}), "
                "or update the driver."
            )
    return None


def has_mps() -> bool:
    return platform.system() == "Darwin" and platform.machine() == "arm64"
