"""Save a decoder with the architecture of GPT-2 or Llama, and its tokenizer, as a folder that `transformers` loads."""

import argparse
from pathlib import Path

from attnlab.cli.options import RUN_HELP, add_output_dir_flag, add_plugins_flag
from attnlab.errors import UserError
from attnlab.messages import invocation


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(invocation("export"), description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("run", metavar="RUN", help=RUN_HELP)
    add("folder", metavar="FOLDER", help="the folder to write; it must not exist yet")
    add_output_dir_flag(parser)
    add_plugins_flag(parser)
    return parser


def main(arguments: list[str]) -> int:
    options = parser().parse_intermixed_args(arguments)
    target = Path(options.folder).expanduser()
    if target.exists() or target.is_symlink():
        raise UserError(f"{target} exists already, and is never overwritten. Name a new folder.")
    from attnlab.runs.origin import find_run

    folder = find_run(options.run, options.output_dir)
    from attnlab.inference.export import export
    from attnlab.inference.predictor import Predictor
    from attnlab.runs.plugins import load_plugins

    name = export(Predictor(folder, "cpu", load_plugins(options.plugins)), target)
    print(f"Wrote {target} in the {name} format. Load it with AutoModelForCausalLM and AutoTokenizer of transformers.")
    return 0
