"""Use a trained model on your own text. It prints one output line per input line."""

import argparse
import json
import logging
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from attnlab.cli.options import DEVICE_HELP, RUN_HELP, add_output_dir_flag, add_plugins_flag
from attnlab.errors import UserError
from attnlab.messages import invocation

if TYPE_CHECKING:
    from attnlab.inference.predictor import Predictor
    from attnlab.tasks.base import Prediction

log = logging.getLogger("attnlab")
DECODE_KEYS = ("beam", "length_penalty", "temperature", "top_k", "top_p", "max_new_tokens")
SHOWN_LABELS = 5


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=invocation("predict"), description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("run", metavar="RUN", help=RUN_HELP)
    add("texts", nargs="*", metavar="TEXT", help="the inputs; with --file, give keys such as data.source=COLUMN here")
    add("--file", help="read the inputs from this file, which has one input per line or is a table")
    add("--encoding", default="utf-8-sig", help="the encoding of the file or of standard input (default: UTF-8)")
    add("--jsonl", action="store_true", help="print JSON Lines with the input, the output and any probabilities")
    add("--greedy", action="store_true", help="always take the most likely token")
    add("--beam", type=int, metavar="N", help="use beam search with this width (default: decode as the run did)")
    add("--length-penalty", type=float, metavar="ALPHA", help="in beam search, a higher value favours longer outputs")
    add("--temperature", type=float, metavar="T", help="sample the output; a higher value gives more varied text")
    add("--top-k", type=int, metavar="K", help="sample from the K most likely tokens")
    add("--top-p", type=float, metavar="P", help="sample from the most likely tokens whose probabilities add up to P")
    add("--max-new-tokens", type=int, metavar="N", help="stop an output after N tokens")
    add("--seed", type=int, default=0, help="the random seed for sampling (default: 0)")
    add("--attention", metavar="FILE", help="draw the attention for one input in this .png, .pdf or .svg file")
    add("--device", default="auto", help=DEVICE_HELP)
    add_output_dir_flag(parser)
    add_plugins_flag(parser)
    return parser


def main(arguments: list[str]) -> int:
    options = parser().parse_intermixed_args(arguments)
    from attnlab.runs.origin import find_run
    from attnlab.runs.plugins import load_plugins

    if options.greedy:
        if options.beam or options.temperature or options.top_k or options.top_p:
            raise UserError("--greedy cannot be combined with beam search or sampling. Choose one way to decode.")
        options.beam = 1
    folder = find_run(options.run, options.output_dir)
    if options.attention and Path(options.attention).suffix.lower() not in (".png", ".pdf", ".svg"):
        raise UserError(f"--attention {options.attention} must end in .png, .pdf or .svg.")
    from attnlab.inference.predictor import Predictor

    predictor = Predictor(folder, options.device, load_plugins(options.plugins))
    texts = _inputs(options, predictor)
    if options.attention and (texts is None or len(texts) != 1):
        raise UserError("--attention draws the maps of one input. Give exactly one.")
    decode = predictor.decoding({key: getattr(options, key) for key in DECODE_KEYS})

    def answer(texts: list[str]) -> None:
        for text, prediction in zip(texts, predictor.predict(texts, decode, options.seed), strict=True):
            print(_as_json(text, prediction) if options.jsonl else _as_line(prediction))
            if options.attention:
                _draw(predictor, text, prediction, Path(options.attention))

    if texts is not None:
        answer(texts)
        return 0
    log.info(f"{folder.name} ({predictor.config.task}). Type an input and press Enter. Press Ctrl-C to stop.")
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            print("> ", end="", file=sys.stderr, flush=True)
            answer([input()])
    return 0


def _inputs(options: argparse.Namespace, predictor: "Predictor") -> list[str] | None:
    """None: ask at a prompt."""
    from attnlab.inference.inputs import read_file, read_stream

    if options.file:
        return read_file(Path(options.file).expanduser(), options.encoding, options.texts, predictor.config)
    for text in options.texts:
        key, equals, value = text.partition("=")
        if equals and (key.startswith("decode.") or key in (*DECODE_KEYS, "plugins", "seed", "device")):
            flag = f"--{key.removeprefix('decode.').replace('_', '-')} {value}"
            log.warning(f"{text} is taken as an input. To use it as a setting, write {flag}.")
    if options.texts or sys.stdin.isatty():
        return options.texts or None
    return read_stream(sys.stdin.buffer.read(), "Standard input", options.encoding)


def _as_json(text: str, prediction: "Prediction") -> str:
    extra = {} if prediction.probabilities is None else {"probabilities": prediction.probabilities}
    line = json.dumps({"input": text, "output": prediction.text} | extra, ensure_ascii=False)
    return line.translate({code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)})  # line ends to some readers


def _as_line(prediction: "Prediction") -> str:
    ranked = sorted((prediction.probabilities or {}).items(), key=lambda item: -item[1])[:SHOWN_LABELS]
    cells = [prediction.text, *(f"{label}={probability:.3f}" for label, probability in ranked)]
    # Line ends and terminal controls are written as escapes, so that a line stays a line.
    controls = {code: repr(chr(code))[1:-1] for code in (*range(32), *range(127, 160), 0x2028, 0x2029)}
    return "\t".join(cell.translate(controls) for cell in cells)


def _draw(predictor: "Predictor", text: str, output: "Prediction", path: Path) -> None:
    """The last kind (cross-attention, if there is any) goes to `path`, and the others beside it."""
    from attnlab.analysis.plots.run_plots import attention_figure, attention_title
    from attnlab.tasks.probes import NO_MAPS

    maps = predictor.attention(text, output)
    if not maps:
        raise UserError(f"{NO_MAPS} Leave out --attention.")
    path.parent.mkdir(parents=True, exist_ok=True)
    for index, (kind, each) in enumerate(reversed(maps.items())):
        target = path.with_stem(f"{path.stem}-{kind}") if index else path
        figure = attention_figure(each.weights, each.queries, each.keys, attention_title(kind), layer_names=each.layers)
        figure.savefig(target, dpi=150)
        log.info(f"Drew the {kind} attention in {target}")
