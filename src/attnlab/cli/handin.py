"""Collect and check what you hand in: the report with its sources, tables and curves, the data, and the commands."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from attnlab.cli.options import add_plugins_flag
from attnlab.errors import UserError
from attnlab.messages import invocation, shell_word

if TYPE_CHECKING:
    from attnlab.report.folder import Folder
    from attnlab.report.request import Request

USUAL = ("results/report-en", "results/report-zh")


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=invocation("handin"), description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("report", nargs="?", metavar="REPORT", help=f"the report's folder (default: {' or '.join(USUAL)})")
    add("--out", default="handin", metavar="FOLDER", help="the folder to write to (default: handin)")
    add("--pdf", type=Path, metavar="FILE", help="a PDF of the report that you compiled elsewhere, such as on Overleaf")
    add_plugins_flag(parser, "a plugin that the report was written with")
    return parser


def main(arguments: list[str]) -> int:
    options = parser().parse_intermixed_args(arguments)
    # Imported late, so that --help answers at once.
    from attnlab.report.folder import Folder
    from attnlab.report.handin import check_replaceable, gather
    from attnlab.report.pdf import compile_pdf
    from attnlab.report.writing import write_report

    folder = Folder.open(_report_folder(options.report))
    out = Path(options.out).expanduser()
    request = _request(folder, options.plugins)
    check_replaceable(out, folder.path)
    if options.pdf and not options.pdf.is_file():
        raise UserError(f"--pdf {options.pdf} does not exist. Correct the path.")
    report = write_report(request, folder)  # so that no number in it is older than the runs
    print(f"Gathering {folder.path}, which covers {', '.join(comparison.name for comparison in report.comparisons)}.")
    checked = gather(report, options.pdf or compile_pdf(folder.path), out)
    if options.pdf:
        checked.advice.append(f"Check that {options.pdf} has your latest edits to {folder.path}.")
    for title, lines in (
        ("Before you hand it in, consider this:", checked.advice),
        ("You need to fix this:", checked.problems),
    ):
        if lines:
            print("", title, *(f"- {line}" for line in lines), sep="\n")
    state = "is not complete yet. The part that is ready" if checked.problems else "has all required files. It"
    print(f"\nThe hand-in {state} is in {out}, and {out / 'README.md'} describes it.")
    return 1 if checked.problems else 0


def _report_folder(typed: str | None) -> Path:
    paths = [Path(name).expanduser() for name in ([typed] if typed else USUAL)]
    found = [path for path in paths if path.is_dir()]
    if not found:
        raise UserError(f"There is no report in {typed or ' or '.join(USUAL)}. Write it with `{invocation('report')}`.")
    if len(found) > 1:
        raise UserError(f"There are two reports. Name the one to hand in, as in `{invocation('handin')} {USUAL[0]}`.")
    return found[0]


def _request(folder: "Folder", plugins: list[str]) -> "Request":
    """The options that the report was last written with. Code runs only if the user names it now."""
    from attnlab.config.build import build
    from attnlab.report.request import Request

    if not folder.request:
        raise UserError(
            f"{folder.path} does not say which runs it covers. Run your `{invocation('report')}` command once more; "
            "it keeps your edits."
        )
    request = build(Request, folder.request | {"plugins": plugins})
    earlier = folder.request.get("plugins")
    if earlier and not plugins:
        named = " ".join(f"--plugins {shell_word(str(file))}" for file in earlier)
        raise UserError(f"The report was written with metrics of your own. Add {named}.")
    return request
