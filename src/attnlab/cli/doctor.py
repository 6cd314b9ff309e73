"""Check this machine: its device, packages, fonts and LaTeX, and where each corpus would come from."""

import argparse
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from importlib import metadata
from typing import NamedTuple

from attnlab.cli import with_output_dir
from attnlab.cli.platforms import platform_problem
from attnlab.errors import UserError
from attnlab.messages import IN_CHECKOUT, invocation

PACKAGES = (
    "torch hydra-core tokenizers datasets huggingface_hub pyarrow openpyxl numpy sacrebleu sacremoses regex "
    "scikit-learn scipy pandas matplotlib tensorboard rich jinja2 safetensors filelock psutil"
)
EXTRAS = {"streamlit": "chat", "hydra-submitit-launcher": "slurm", "hydra-optuna-sweeper": "search"}
TEX_FILES = {"ctexart.cls": "a Chinese report", "fontspec.sty": "any report", "booktabs.sty": "any report"}


class Finding(NamedTuple):
    status: str  # "ok"; "note" if only some work needs it; "problem" if training does
    text: str


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        invocation("doctor"),
        description=__doc__,
        epilog="Nothing is downloaded. The exit status is 1 if a problem is found.",
    )
    parser.add_argument("settings", nargs="*", metavar="key=value", help="any training keys, such as data.root=DIR")
    return parser


def main(arguments: list[str]) -> int:
    settings = parser().parse_args(with_output_dir(arguments)).settings
    sections: dict[str, Callable[[], Iterator[Finding]]] = {
        "System": system,
        "Packages": packages,
        "Device": device,
        "Fonts": fonts,
        "LaTeX": latex,
        "Corpora": lambda: corpora(settings),
    }
    problems = 0
    for title, check in sections.items():
        print(title)
        for status, text in _guarded(check):
            problems += status == "problem"
            print(f"  {status:8}" + text.replace("\n", "\n" + " " * 10))
    print(f"\nProblems that stop training or slow it down: {problems}.")
    return 1 if problems else 0


def _guarded(check: Callable[[], Iterator[Finding]]) -> Iterator[Finding]:
    """One broken package must not hide the other findings."""
    try:
        yield from check()
    except ModuleNotFoundError as error:
        yield Finding("note", f"Not checked, because the package {error.name} is missing.")
    except UserError as error:
        yield Finding("problem", str(error))
    except (ImportError, OSError) as error:
        yield Finding("problem", f"A package cannot be loaded ({error}). Install it again, in a new environment.")


def system() -> Iterator[Finding]:
    yield Finding(
        "ok", f"Python {platform.python_version()} on {platform.system()} {platform.machine()}: {sys.executable}"
    )
    problem = platform_problem()
    if problem:
        yield Finding("note" if _version("torch") else "problem", problem)


def packages() -> Iterator[Finding]:
    found = {name: _version(name) for name in PACKAGES.split()}
    present = [f"{name} {version}" for name, version in found.items() if version]
    for start in range(0, len(present), 5):
        yield Finding("ok", ", ".join(present[start : start + 5]))
    install = f"python -m pip install {'-r requirements.txt' if IN_CHECKOUT else '.'}"
    missing = [name for name, version in found.items() if not version]
    if missing:
        yield Finding("problem", f"Missing: {', '.join(missing)}.\nIn attnlab's folder, run `{install}`.")
    if not (found["tokenizers"] or "0.").startswith("0."):
        yield Finding(
            "problem",
            'This version of tokenizers cannot learn a vocabulary. Run `python -m pip install "tokenizers<1"`.',
        )
    if not (found["hydra-core"] or "1.3.").startswith("1.3."):
        yield Finding("problem", 'attnlab needs Hydra 1.3. Run `python -m pip install "hydra-core>=1.3.2,<1.4"`.')
    for name, extra in EXTRAS.items():
        version = _version(name)
        if version:
            yield Finding("ok", f"{name} {version}")
        else:
            yield Finding("note", f"The extra `{extra}` is not installed. If you need it: python -m pip install {name}")


def device() -> Iterator[Finding]:
    import torch

    from attnlab.job.resources import total_memory, unused_gpu, usable_cores
    from attnlab.training.cards import describe_cards, lacks_code
    from attnlab.training.machine import pick_device

    yield Finding("ok", f"{usable_cores()} CPU cores, {total_memory() / 1e9:.1f} GB of memory")
    cards = describe_cards()
    for card in cards:
        problem = lacks_code(card)
        about = f"{card['name']}, {card['memory'] / 1e9:.0f} GB, trains in {'bf16' if card['bf16'] else 'fp16'}"
        yield Finding("problem", problem) if problem else Finding("ok", about)
    unused = None if cards else unused_gpu()
    if unused:
        yield Finding("problem", unused)
    if cards and lacks_code(cards[0]):
        return
    chosen = pick_device("auto")
    try:
        (torch.ones(8, 8, device=chosen) @ torch.ones(8, 8, device=chosen)).sum().item()
        yield Finding("ok", f"device=auto means {chosen}")
    except RuntimeError as error:
        yield Finding("problem", f"{chosen} cannot compute ({error}). Use device=cpu, or set ATTNLAB_DEVICE=cpu.")


def fonts() -> Iterator[Finding]:
    from attnlab.analysis.plots import style

    yield Finding("ok", f"Plots use {' and '.join(style.fonts())}.")
    if len(style.fonts()) == 1:
        advice = "Install Noto Sans CJK or WenQuanYi Micro Hei (on Debian or Ubuntu, fonts-wqy-microhei)."
        yield Finding("note", f"No font has Chinese characters, so plots would show boxes for them.\n{advice}")


def latex() -> Iterator[Finding]:
    from attnlab.report.pdf import INSTALL

    program = shutil.which("xelatex")
    if not program:
        yield Finding("note", f"XeLaTeX is missing, so a report gets no PDF. To install it:\n{INSTALL}")
        return
    yield Finding("ok", program)
    finder = shutil.which("kpsewhich")
    for name, use in TEX_FILES.items() if finder else ():
        if subprocess.run([str(finder), name], capture_output=True, check=False).returncode:
            yield Finding("note", f"LaTeX lacks {name}, which {use} needs. To install it:\n{INSTALL}")
            return


def corpora(settings: list[str]) -> Iterator[Finding]:
    from attnlab.cli.data import corpus_names
    from attnlab.data.sources.locate import data_root, origin
    from attnlab.runs.composer import compose_run

    configs = {name: compose_run([*settings, f"data={name}"]) for name in corpus_names()}
    root = data_root(next(iter(configs.values())))
    yield Finding(
        "ok", f"attnlab looks for corpora in {root.absolute()}{'' if root.exists() else ', which does not exist'}."
    )
    origins = {name: origin(config) for name, config in configs.items()}
    for name, (is_here, text) in origins.items():
        yield Finding("ok" if is_here else "note", f"{name:15}{text}")
    if not all(is_here for is_here, _ in origins.values()):
        offline = "HF_HUB_OFFLINE is set, so nothing can be downloaded. " if os.environ.get("HF_HUB_OFFLINE") else ""
        yield Finding(
            "note",
            f"{offline}Without a network, run `{invocation('data')} download NAME` on another machine\n"
            "and copy the folder. To use a mirror of the Hugging Face Hub, set HF_ENDPOINT to its address.",
        )


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None
