"""What a run records about the machine and the software."""

import platform
import re
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil

import attnlab
from attnlab.runs.code import git


@cache
def software() -> dict[str, Any]:
    packages = ("torch", "tokenizers", "sacrebleu", "hydra-core", "numpy")
    versions = {"attnlab": attnlab.__version__, "python": platform.python_version()}
    remote = _git("remote", "get-url", "origin") or ""
    # Only a public address, and never the credentials in it: records get handed in.
    remote = re.sub(r"^git@([^:]+):", r"https://\1/", re.sub(r"//[^/]*@", "//", remote))
    return {
        "platform": f"{platform.system()} {platform.machine()}",
        "versions": versions | {name: version(name) for name in packages},
        "commit": _git("rev-parse", "HEAD"),
        "edited": bool(_git("status", "--porcelain", "--", ":/src", ":/conf")),
        "repository": remote.partition("?")[0] if remote.startswith("http") else None,
    }


@cache
def processor() -> str:
    with suppress(OSError, TypeError):
        return str(re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text(encoding="utf-8"))[1])  # type: ignore[index]
    return platform.processor() or platform.machine()


def peak_memory_mb() -> float:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset / 2**20
    if sys.platform == "linux":  # getrusage would carry the parent's peak over
        return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text(encoding="utf-8"))[0]) / 2**10
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def _git(*arguments: str) -> str | None:
    output = git(*arguments)
    return output and output.strip()
