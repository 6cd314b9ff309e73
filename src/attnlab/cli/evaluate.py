"""Score a run again, with other decoding settings or on another split or file. The run itself is not changed."""

import argparse
from pathlib import Path
from typing import Any

from attnlab.cli.options import RUN_HELP, Parser, add_json_flag, add_output_dir_flag, add_plugins_flag
from attnlab.errors import UserError, suggest
from attnlab.files import digest
from attnlab.generated import Generated
from attnlab.messages import ANSWER, invocation, score_text

LISTING = ".evaluated.json"
KEYS = (
    *("split", "device", "output_dir"),
    *(f"decode.{name}" for name in ("beam", "length_penalty", "temperature", "top_k", "top_p", "max_new_tokens")),
    *(f"data.{name}" for name in ("root", "path", "target_path", "source", "target", "encoding", "header")),
    *(f"data.{name}" for name in ("skip_rows", "delimiter", "quoted", "sheet", "label_case", "overlap")),
    *("data.max_length", "data.eval_contexts", "data.eval_lengths", "data.target_language"),
)
EXAMPLES = "examples: decode.beam=1,4,8 | split=validation | data.path=mine.csv data.source=en data.target=de"


def parser() -> argparse.ArgumentParser:
    parser = Parser(invocation("evaluate"), description=__doc__, epilog=EXAMPLES, allow_abbrev=False)
    add = parser.add_argument
    add("run", metavar="RUN", help=RUN_HELP)
    add("settings", nargs="*", metavar="key=value", help=f"the keys that you can change: {', '.join(KEYS)}")
    add(
        "--out",
        default="results/evaluations",
        metavar="FOLDER",
        help="the folder for the predictions (default: %(default)s)",
    )
    add_output_dir_flag(parser)
    add_plugins_flag(parser)
    add_json_flag(parser)
    return parser


def main(arguments: list[str]) -> int:
    options, flags = parser().parse_known_intermixed_args(arguments)
    if flags:
        raise UserError(f"{flags[0]} is not an option of this command. Write settings as key=value; {EXAMPLES}")
    from attnlab.config.build import show
    from attnlab.runs.origin import find_run

    decode, single = _read(options.settings)
    data = {key.removeprefix("data."): value for key, value in single.items() if key.startswith("data.")}
    split = single.get("split", None if "path" in data else "test")
    output_dir = str(single.get("output_dir", options.output_dir))
    if split not in ("train", "validation", "test") and "split" in single:
        raise UserError(f"split={split} is not valid. Valid: train, validation, test.")
    folder = find_run(options.run, output_dir)
    from attnlab.inference.predictor import Predictor
    from attnlab.inference.rescoring import rescore
    from attnlab.metrics.stored import text_files
    from attnlab.runs.plugins import load_plugins
    from attnlab.runs.records import RUN, read_record

    predictor = Predictor(folder, str(single.get("device", "auto")), load_plugins(options.plugins))
    rows = []
    ANSWER.update(run=read_record(folder / RUN), evaluations=[])
    notes: dict[str, None] = {}  # each once, in order
    for choice, evaluation in rescore(predictor, split, data, decode, output_dir):
        settings = {f"decode.{key}": value for key, value in choice.items()}
        ANSWER["evaluations"].append(
            {"split": split, "settings": settings, "metrics": evaluation.metrics, "signatures": evaluation.signatures}
        )
        row = {key: show(value) for key, value in settings.items()}
        rows.append(row | {name: score_text(value) for name, value in evaluation.metrics.items()})
        notes |= {f"{name} signature: {text}": None for name, text in evaluation.signatures.items()}
        if evaluation.predictions:
            out = Path(options.out).expanduser() / folder.absolute().name
            files = text_files(_stem(split, choice, data), evaluation.predictions, evaluation.all_references())
            Generated.open(out / LISTING).write_all(files, out / LISTING)
            notes[f"Predictions and references are in {out}"] = None
    table = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    print(*("  ".join(map(str.rjust, line, widths)) for line in table), *notes, sep="\n")
    return 0


def _stem(split: str | None, choice: dict[str, Any], data: dict[str, Any]) -> str:
    """Such as `test-beam4`."""
    from attnlab.runs.identity import slug

    words = [split or slug(Path(str(data["path"])).name)]
    words += [f"{key}{value}" for key, value in choice.items()]
    if data:
        words.append(digest(data, 4))
    return "-".join(words)


def _read(settings: list[str]) -> tuple[dict[str, list[Any]], dict[str, Any]]:
    """The `decode.` keys, which may have several values, and the others."""
    from attnlab.config.overrides import parse, prepare

    decode, single = {}, {}
    for setting in settings:
        key = setting.partition("=")[0]
        if key == "plugins":
            raise UserError(f"This command takes a plugin as an option. Write: --plugins {setting.partition('=')[2]}")
        if key not in KEYS:
            raise UserError(f"{key} cannot be changed after training. {suggest(key, KEYS)}")
        override = parse([setting if key == "split" else prepare(setting)])[0]
        if override.is_sweep_override() and not (key.startswith("decode.") and override.is_discrete_sweep()):
            raise UserError(
                f"{setting} has several values. Give one. Only decode. keys take a list, as in decode.beam=1,4."
            )
        if key.startswith("decode."):
            values = override.sweep_iterator() if override.is_sweep_override() else [override.value()]
            decode[key.removeprefix("decode.")] = list(values)
        else:
            single[key] = override.value()
    return decode, single
