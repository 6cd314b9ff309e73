"""attnlab's own training and decoding code beside its peers. Run it on a quiet machine."""

import argparse
from importlib.util import find_spec
from pathlib import Path

import torch

from attnlab.config.overrides import prepare
from attnlab.errors import UserError, suggest
from attnlab.job.environment import processor
from attnlab.training.machine import pick_device
from benchmarks.preparation import million_pairs
from benchmarks.race import Conditions
from benchmarks.runs import busy_cores, launcher, overhead
from benchmarks.search import beam, ctranslate2
from benchmarks.shakespeare import shakespeare
from benchmarks.steps import classification, large_batches, long_inputs, positions, translation
from benchmarks.waiting import aggregate, large_sweep, large_table, large_text, redrawing, settled_sweep, start_up

CASES = {
    case.__name__: case
    for case in (
        translation,
        large_batches,
        classification,
        positions,
        long_inputs,
        beam,
        ctranslate2,
        shakespeare,
        overhead,
        busy_cores,
        launcher,
        million_pairs,
        start_up,
        settled_sweep,
        large_sweep,
        aggregate,
        redrawing,
        large_text,
        large_table,
    )
}
PEERS = {
    "transformers": ("translation", "large_batches", "beam"),
    "x_transformers": ("translation", "large_batches"),
}


def main(arguments: list[str]) -> int:
    cases = "\n".join(f"  {name:16}{case.__doc__}" for name, case in CASES.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"cases:\n{cases}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help="default: all; key=value goes to every run, as in data.root=corpora")
    add("--device", default="cpu", help="cpu, cuda or mps (default: cpu)")
    add("--precision", default="fp32", choices=("fp32", "bf16"), help="of training, for all contenders alike")
    add("--threads", type=int, default=1)
    add("--rounds", type=int, default=7, help="turns that each contender is timed for (default: 7)")
    add("--steps", type=int, default=24, help="training steps a turn (default: 24)")
    add("--output-dir", default="outputs", help="for prepared data, and the run that `beam` uses")
    add("--run", type=Path, metavar="FOLDER", help="a finished Multi30k run, so that `beam` need not train one")
    add("--beside", type=Path, metavar="FOLDER", help="another checkout of attnlab, whose commands are timed too")
    add("--cpu-time", action="store_true", help="give rates per CPU second, which is steadier on a busy machine")
    options = parser.parse_intermixed_args(arguments)
    names = [each for each in options.cases if "=" not in each] or list(CASES)
    for name in set(names) - CASES.keys():
        raise UserError(f"{name} is not a case. {suggest(name, CASES)}")
    if min(options.threads, options.rounds, options.steps) < 1:
        raise UserError("--threads, --rounds and --steps must be at least 1.")
    if any(find_spec(package) is None for package, users in PEERS.items() if set(users) & set(names)):
        raise UserError('The peers are missing. In the checkout, run: python -m pip install ".[bench]"')
    device = pick_device(options.device)
    extra = tuple(prepare(each) for each in options.cases if "=" in each)
    conditions = Conditions(
        str(device),
        options.precision,
        options.threads,
        options.rounds,
        options.steps,
        options.output_dir,
        extra,
        options.cpu_time,
        options.beside,
        options.run,
    )
    hardware = f"{processor()} ({torch.backends.cpu.get_cpu_capability()})"
    hardware = f"{torch.cuda.get_device_name(device)} with {hardware}" if device.type == "cuda" else hardware
    print(f"{hardware}, torch {torch.__version__}, {options.precision}, threads: {options.threads}")
    print("Rates are medians over the rounds, with the slowest and the fastest.")
    for name in names:
        CASES[name](conditions)
    return 0
