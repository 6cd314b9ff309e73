"""Setting a process up for speed: its device, threads, allocator and precision."""

import ctypes
import os
import platform
import random
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import numpy as np
import torch

from attnlab.config.checks import check_device
from attnlab.errors import UserError
from attnlab.training.cards import default_device, describe_card, lacks_code

CPU = torch.device("cpu")
PRECISIONS = {"bf16": torch.bfloat16, "fp16": torch.float16}


def pick_device(name: str) -> torch.device:
    if name == "auto":
        name = default_device()
    if name == "auto":
        name = best_device()
    check_device(name)
    device = torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if name == "cuda" else name)
    if device.type == "cuda":
        if device.index >= torch.cuda.device_count():
            raise UserError(
                f"device={name} is not available. "
                f"The number of GPUs that PyTorch sees is {torch.cuda.device_count()}. Use device=auto."
            )
        problem = lacks_code(describe_card(device.index))
        if problem:
            raise UserError(problem)
        torch.cuda.set_device(device)
        # cuDNN's attention plans anew for each shape, and batches of similar length have many shapes.
        torch.backends.cuda.enable_cudnn_sdp(False)
    elif device.type == "mps" and not torch.backends.mps.is_available():
        raise UserError("device=mps needs a Mac with Apple silicon. Use device=auto.")
    return device


def best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    if torch.backends.mps.is_available():
        return "mps"
    return "cpu"


def keep_freed_memory() -> None:
    """glibc returns large blocks to the system when they are freed, and each step would page them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL("libc.so.6")
        libc.mallopt(trim_threshold, 2**30)
        libc.mallopt(mmap_threshold, 2**25)


def autocast(device: torch.device, precision: str) -> AbstractContextManager[object]:
    return torch.autocast(device.type, PRECISIONS.get(precision), enabled=precision in PRECISIONS)


def seed_everything(seed: int, device: torch.device) -> None:
    """Python's and NumPy's generators too, since a user's module may draw from them."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if device.type == "cpu":
        torch.default_generator.manual_seed(seed)  # torch.manual_seed also visits every other backend
    else:
        torch.manual_seed(seed)


@contextmanager
def random_state_kept(device: torch.device = CPU) -> Iterator[None]:
    """On the CPU, and on this device."""
    python = random.getstate()
    numpy = np.random.get_state()
    try:
        with torch.random.fork_rng([] if device == CPU else [device], device_type=device.type):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


def wait_for(device: torch.device) -> None:
    """A GPU runs behind the program, so timing must wait for it."""
    if device.type != "cpu":
        torch.accelerator.synchronize()
