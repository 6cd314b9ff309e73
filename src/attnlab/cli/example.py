"""Copy an example plugin into this folder, to start your own idea from working code. Without a name, list them."""

import argparse
import ast
from pathlib import Path

from attnlab.errors import UserError, suggest
from attnlab.messages import IN_CHECKOUT, invocation, shell_word
from attnlab.source.snapshot import PACKAGE

EXAMPLES = PACKAGE.parent.parent / "examples" if IN_CHECKOUT else PACKAGE / "examples"


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(invocation("example"), description=__doc__, allow_abbrev=False)
    parser.add_argument("name", nargs="?", metavar="NAME", help="the example, such as value_embedding")
    parser.add_argument("file", nargs="?", metavar="FILE", help="the file to write (default: NAME.py)")
    return parser


def main(arguments: list[str]) -> int:
    options = parser().parse_args(arguments)
    examples = {path.stem: path for path in sorted(EXAMPLES.glob("*.py"))}
    if options.name is None:
        for name, path in examples.items():
            print(f"  {name:16} {_first_line(path)[0]}")
        print(f"To copy one into this folder: {invocation('example')} NAME")
        return 0
    name = options.name.removesuffix(".py")
    if name not in examples:
        raise UserError(f"There is no example named {name}. {suggest(name, examples)}")
    example = examples[name]
    target = Path(options.file or example.name).expanduser()
    if target.suffix != ".py":
        raise UserError(f"A plugin's name must end in .py, and {target} does not. Choose a name such as mine.py.")
    if target.exists():
        raise UserError(f"{target} exists already, and is never overwritten. Add another file name, such as mine.py.")
    text = example.read_text(encoding="utf-8").replace(f"plugins={example.name}", f"plugins={target.name}", 1)
    with target.open("x", encoding="utf-8") as file:
        file.write(text)
    command = _first_line(example)[1].replace(f"plugins={example.name}", shell_word(f"plugins={target}"))
    print(f"Wrote {target}. To try it:\n  {command.replace('attnlab train', invocation('train'), 1)}")
    return 0


def _first_line(example: Path) -> tuple[str, str]:
    """What it is, and the command that runs it."""
    docstring = ast.get_docstring(ast.parse(example.read_bytes())) or ""
    kind, _, command = docstring.partition(": ")
    return kind, command.partition("\n")[0]
