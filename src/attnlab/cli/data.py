"""`attnlab data`: list the corpora, show one as it is read, download one, or pack one as an archive."""

import argparse
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from attnlab.cli import with_output_dir
from attnlab.errors import UserError, counted
from attnlab.messages import invocation, shell_word

if TYPE_CHECKING:
    from attnlab.config.schema import RunConfig

ACTIONS = {
    "list": "list the corpora, and say which of them you already have",
    "show": "show a corpus as a run reads it: its sizes, lengths, labels and first examples",
    "download": "download a corpus into the folder data.root",
    "pack": "write a corpus as one zip archive, for use on another machine",
}


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog=invocation("data"),
        description="\n".join(f"{name:10}{text}" for name, text in ACTIONS.items()),
        epilog="examples:\n  %(prog)s show multi30k\n  %(prog)s show file data.path=reviews.csv task=classification",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("action", choices=ACTIONS)
    parser.add_argument("overrides", nargs="*", metavar="CORPUS|key=value", help="a corpus, and any training keys")
    parser.add_argument(
        "--examples", type=int, default=3, metavar="N", help="for show: the number of examples per split (default: 3)"
    )
    parser.add_argument(
        "--out", type=Path, metavar="FILE.zip", help="for pack: the archive to write (default: named after the corpus)"
    )
    options = parser.parse_intermixed_args(with_output_dir(arguments))
    files = [word for word in options.overrides if "=" not in word and Path(word).suffix and Path(word).exists()]
    if files:
        raise UserError(f"For a file of your own, write: {options.action} file data.path={files[0]} task=TASK")
    overrides = [word if "=" in word else f"data={word}" for word in options.overrides]

    from attnlab.data.sources.copies import download_copy, pack_copy
    from attnlab.runs.composer import compose_run

    if options.action == "list":
        list_corpora(overrides)
        return 0
    if not any(each.startswith(("data=", "model=")) for each in overrides):
        raise UserError(
            f"Name a corpus, as in `{invocation('data')} {options.action} multi30k`; `list` shows them all."
        )
    config = compose_run(overrides)
    if options.action == "show":
        show(config, max(0, options.examples))
    elif options.action == "download":
        print(f"Saved in {download_copy(config)}")
    else:
        archive = pack_copy(config, options.out)
        own = config.corpus.kind in ("builtin", "file")
        keys = ["data=file", f"task={config.task}", f"data.path={archive}"] if own else [f"data.root={archive}"]
        print(f"Wrote {archive}. Read it back with {' '.join(map(shell_word, keys))}")
    return 0


def corpus_names() -> list[str]:
    from attnlab.config.compose import CONF

    return sorted({path.stem for path in (CONF / "data").glob("*.yaml")} - {"file", "hub"})


def list_corpora(overrides: list[str]) -> None:
    from attnlab.data.sources.locate import local_copy
    from attnlab.runs.composer import Composer

    composer = Composer()
    prepared = composer.prepare(overrides)
    print(f"{'data=':15}{'tasks':16}{'published rows':>14}  {'where':11}title")
    for name in corpus_names():
        config = composer.compose([*prepared, f"data={name}"]).config
        entry = config.corpus
        rows = sum(entry.published_rows.values())
        if entry.kind == "builtin":
            where = "built in"
        elif local_copy(config):
            where = "data.root"
        else:
            where = "download"
        print(f"{name:15}{', '.join(config.data.tasks):16}{f'{rows:,}' if rows else '':>14}  {where:11}{entry.title}")
    print("\nYour own files: data=file data.path=FILE task=TASK")
    print("The Hugging Face Hub: data=hub data.name=ORG/NAME task=TASK")


def show(config: "RunConfig", examples: int) -> None:
    """Text is printed by `repr`, so that spaces, line breaks and control characters show."""
    import numpy as np
    import pyarrow.compute as pc

    from attnlab.data.corpus import SPLITS, stage_corpus
    from attnlab.data.store import rows_of

    corpus, entry = stage_corpus(config), config.corpus
    print(f"{entry.title}, for task={config.task}{' (synthetic)' if entry.synthetic else ''}")
    for label, fact in (("Source", entry.url), ("Licence", entry.licence), ("Citation", entry.citation)):
        if fact:
            print(f"{label}: {fact}")
    for note in corpus.notes:
        print(f"Note: {note}")
    for split in SPLITS:
        table = corpus.table(split)
        print(f"\n{split}: {counted(len(table), 'row')}, fingerprint {corpus.fingerprints[split]}")
        for column in ["source"] if corpus.labels else table.column_names[:2]:
            lengths = pc.utf8_length(table[column]).to_numpy()
            median, most = np.percentile(lengths, [50, 95])
            print(
                f"  {column}: {lengths.sum(dtype=np.int64):,} characters; "
                f"per row: median {median:,.0f}, 95% up to {most:,.0f}, longest {lengths.max():,}"
            )
        if corpus.labels:
            counts = Counter(label for _, label in rows_of(table))
            print("  labels:", ", ".join(f"{label!r} {counts[label]:,}" for label in corpus.labels))
        for row in islice(rows_of(table), examples):
            source, *targets = (f"{text[:200]!r}..." if len(text) > 200 else repr(text) for text in row)
            print("   ", f"{source} -> {' or '.join(targets)}" if targets else source)
