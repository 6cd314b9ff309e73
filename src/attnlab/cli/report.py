"""Write an editable LaTeX report of your comparisons, and compile it if XeLaTeX is installed."""

import argparse
from dataclasses import fields
from pathlib import Path

from attnlab.cli.options import plugin_files
from attnlab.languages import LANGUAGES
from attnlab.messages import invocation

COVER = {
    "title": "the report's title",
    "author": "your name",
    "student_number": "your student number",
    "repository": "the link to your code (default: the Git remote that the runs recorded)",
}


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=invocation("report"), description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add(
        "comparisons",
        nargs="*",
        metavar="COMPARISON",
        help="what to include: a study, or the name of a folder in results/ (default: all)",
    )
    add("--lang", choices=LANGUAGES, default="en", help="English or Chinese (default: en)")
    add(
        "--runs",
        "--output-dir",
        action="append",
        default=[],
        metavar="FOLDER",
        help="the folder in which to look for runs; repeat the option for more folders (default: outputs)",
    )
    add("--out", metavar="FOLDER", help="the folder to write to (default: results/report-LANG)")
    add("--appendix", action="store_true", help="add all settings, tables, plots and listings after the references")
    add("--no-pdf", action="store_true", help="write the LaTeX project without compiling it")
    add = parser.add_argument_group("the cover (remembered for next time)").add_argument
    for name, meaning in COVER.items():
        add(f"--{name.replace('_', '-')}", metavar="TEXT", help=meaning)
    add = parser.add_argument_group(f"the same options as for {invocation('aggregate')}").add_argument
    add("--where", action="append", default=[], metavar="KEY=VALUE", help="keep only the runs with this value")
    add("--metric", metavar="NAME", help="base the verdicts on this metric")
    add(
        "--plugins", action="extend", type=plugin_files, default=[], metavar="FILE", help="a file with your own metrics"
    )
    add("--baseline", metavar="KEY=VALUE", help="make this variant the baseline")
    add("--best-over", metavar="KEY", help="keep only each variant's best value of KEY, chosen on validation")
    return parser


def main(arguments: list[str]) -> int:
    options = parser().parse_intermixed_args(arguments)
    # Imported late, so that --help answers at once.
    from attnlab.config.build import build
    from attnlab.report.document import STOCK
    from attnlab.report.folder import Folder
    from attnlab.report.pdf import compile_pdf
    from attnlab.report.request import Request
    from attnlab.report.writing import write_report

    folder = Folder.open(Path(options.out or f"results/report-{options.lang}").expanduser())
    folder.cover |= {name: getattr(options, name) for name in COVER if getattr(options, name) is not None}
    request = build(Request, {field.name: getattr(options, field.name) for field in fields(Request)})
    report = write_report(request, folder)
    kept = report.kept
    print(f"Reporting on {', '.join(comparison.name for comparison in report.comparisons)}.")
    print(f"The LaTeX project is in {folder.path}.")
    if kept:
        print(f"Kept as you edited them: {', '.join(kept)}.")
    stock = [name for name in STOCK if name not in kept]
    if stock:
        print(f"Stock text, which you should rewrite in your own words: {', '.join(stock)}.")
    if not folder.cover.get("author"):
        print("The cover names no author: add --author, and --student-number if you have one.")
    pdf = None if options.no_pdf else compile_pdf(folder.path)
    if pdf:
        print(f"The report is {pdf}.")
    return 0
