"""From a large file to the first training step."""

import tempfile
import time
from pathlib import Path

from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from attnlab.data.corpus import stage_corpus
from attnlab.data.store import rows_of
from attnlab.data.tokens import MOST_BPE_ROWS
from attnlab.runs.composer import compose_run
from benchmarks.race import Conditions, print_table
from benchmarks.runs import timed

ONE_STEP = ("task=translation", "train.max_steps=1", "data.limit_eval=8", "decode.max_new_tokens=1")
CHUNK = 2_000  # rows; much larger batches leave the cache and are slower


def million_pairs(conditions: Conditions) -> None:
    """A command that reads a TSV file and trains one step, beside `tokenizers` alone. Both use all cores."""
    rows = []
    for count in (100_000, 1_000_000):
        sides = joined_pairs(count, conditions)
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch) / "pairs.tsv"
            write_pairs(path, sides)
            megabytes = path.stat().st_size / 1e6
            ours, (run,) = timed(["data=file", f"data.path={path}", *ONE_STEP, f"device={conditions.device}"], scratch)
        theirs = tokenizers_alone([side[: run["data"]["rows"]["train"]] for side in sides], run["data"]["vocab_size"])
        figures = (f"{each:,.0f}" for each in (count, megabytes, ours, theirs))
        rows.append([*figures, f"{ours / theirs:.2f}", run["peak_memory_mb"]])
    header = ["Pairs", "MB of TSV", "attnlab, seconds", "tokenizers, seconds", "Ratio", "attnlab's peak memory, MB"]
    print_table("From the file to the first step", header, rows)


def joined_pairs(count: int, conditions: Conditions) -> list[list[str]]:
    """The sources and the targets. Each pair joins two of Multi30k, and no two are joined twice."""
    corpus = stage_corpus(compose_run(conditions.overrides("data=multi30k")))
    real = [[" ".join(text.split()) for text in row] for row in rows_of(corpus.table("train"))]
    joined = [(real[i % len(real)], real[(i + i // len(real) + 1) % len(real)]) for i in range(count)]
    return [[f"{first[side]} {second[side]}" for first, second in joined] for side in (0, 1)]


def write_pairs(path: Path, sides: list[list[str]]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write("source\ttarget\n")
        file.writelines(f"{source}\t{target}\n" for source, target in zip(*sides, strict=True))


def tokenizers_alone(sides: list[list[str]], vocab_size: int) -> float:
    """The seconds to learn BPE from as many rows as attnlab does, and to encode all rows, which are in memory."""
    started, every = time.perf_counter(), -(-len(sides[0]) // MOST_BPE_ROWS)
    tokenizer, alphabet = Tokenizer(models.BPE()), pre_tokenizers.ByteLevel.alphabet()
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainer = trainers.BpeTrainer(vocab_size=vocab_size, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator([side[::every] for side in sides], trainer)
    for side in sides:
        for start in range(0, len(side), CHUNK):
            tokenizer.encode_batch_fast(side[start : start + CHUNK])
    return time.perf_counter() - started
