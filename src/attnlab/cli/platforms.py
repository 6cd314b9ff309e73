"""Whether the pinned PyTorch has a wheel for this Python and this machine.

The scripts run this file before anything is installed, so it needs only the standard library of any Python 3.
"""

from __future__ import annotations

import platform
import sys
import sysconfig

COLAB = "use a Linux machine or Google Colab (docs/chat.md)"
OLDER_TORCH = "install an older PyTorch (2.6 or later), and then attnlab with `python -m pip install .`"


def platform_problem() -> str | None:
    """The cause and the remedy, or None."""
    system, build = platform.system(), sysconfig.get_platform()
    if not (3, 11) <= sys.version_info[:2] <= (3, 14):
        found = ".".join(map(str, sys.version_info[:2]))
        return f"attnlab and its PyTorch need Python 3.11 to 3.14, and this is {found}. Install Python 3.13 and use it."
    if system == "Darwin" and platform.machine() != "arm64":
        return (
            "PyTorch has no current version for Intel Macs. If this Mac has Apple silicon, install a Python for arm64. "
            f"Otherwise {COLAB}."
        )
    if system == "Darwin" and _is_before(platform.mac_ver()[0], (14,)):
        return f"attnlab's PyTorch needs macOS 14 or later. Update macOS, or {OLDER_TORCH}."
    if system == "Windows" and build != "win-amd64":  # an x64 Python on ARM reports the machine as ARM64 too
        return (
            f"pip finds no PyTorch for Windows on ARM or for a 32-bit Python, and this Python is for {build}. "
            "Install the 64-bit Python for x64, which Windows 11 on ARM also runs, or use WSL."
        )
    if system == "Linux":
        library, version = platform.libc_ver()
        if platform.machine() not in ("x86_64", "aarch64") or library != "glibc":
            return f"PyTorch needs a Linux for x86_64 or aarch64 with glibc, such as Debian. If there is none, {COLAB}."
        if _is_before(version, (2, 28)):
            return (
                f"attnlab's PyTorch needs glibc 2.28, and this Linux has {version}. Use a container, or {OLDER_TORCH}."
            )
    return None


def _is_before(version: str, needed: tuple[int, ...]) -> bool:
    return bool(version) and tuple(int(part) for part in version.split(".")[:2]) < needed


if __name__ == "__main__":
    sys.exit(platform_problem())
