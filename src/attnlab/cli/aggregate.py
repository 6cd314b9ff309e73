"""Turn runs into tables, plots and verdicts. Each sweep gives one comparison, and each corpus one leaderboard."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from attnlab.cli.options import Parser, add_json_flag, add_plugins_flag
from attnlab.errors import UserError
from attnlab.messages import ANSWER, invocation


def parser() -> argparse.ArgumentParser:
    parser = Parser(prog=invocation("aggregate"), description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add(
        "folders",
        nargs="*",
        metavar="FOLDER",
        help="the folders in which to look for runs (default: outputs)",
    )
    add("--runs", "--output-dir", action="append", default=[], metavar="FOLDER", help="another way to give a FOLDER")
    add("--out", default="results", metavar="FOLDER", help="the folder to write to (default: results)")
    add(
        "--where",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="keep only the runs with this value; KEY=A,B keeps both values; repeat the option to add conditions",
    )
    add(
        "--metric",
        metavar="NAME",
        help="base the verdicts on this metric, such as loss or chrf (default: the task's headline metric)",
    )
    add(
        "--baseline",
        metavar="KEY=VALUE",
        help="make this variant the baseline (default: the study's baseline, or else the first value of the sweep)",
    )
    add(
        "--best-over",
        metavar="KEY",
        help="keep only each variant's best value of KEY, such as optimizer.lr; the best is chosen on validation",
    )
    add_plugins_flag(parser, "a file with your own metrics; repeat the option for more files")
    add("--no-plots", action="store_true", help="skip the plots and samples, which is much faster")
    add_json_flag(parser)
    return parser


def main(arguments: list[str]) -> int:
    options = parser().parse_intermixed_args(arguments)
    options.folders += options.runs
    # Imported late, so that --help answers at once.
    from rich.progress import track

    from attnlab.analysis.compare.discover import compare, warn_of_other_metrics
    from attnlab.analysis.page.documents import census, documents
    from attnlab.analysis.page.edits import edits
    from attnlab.analysis.page.saving import save
    from attnlab.analysis.page.section import make_section
    from attnlab.analysis.page.terminal import as_json, print_sections
    from attnlab.analysis.page.titles import make_titles_distinct
    from attnlab.analysis.records.collect import collect
    from attnlab.analysis.records.filters import select
    from attnlab.analysis.records.private_paths import PathHider
    from attnlab.metrics.own_metrics import add_own_metrics
    from attnlab.runs.plugins import load_plugins

    out = Path(options.out).expanduser()
    if out.exists() and not out.is_dir():
        raise UserError(f"--out {out} is a file. Name a folder.")
    load_plugins(options.plugins)
    found = collect(options.folders or (["outputs"] if Path("outputs").exists() else []))
    if not found.runs:
        ANSWER["comparisons"] = []
        print(f"No runs in {', '.join(options.folders) or 'outputs'}, so nothing was written. To train some runs:")
        print(f"  {invocation('train')} -m model.pe=sin,rel,none seed=0,1,2")
        return 0
    add_own_metrics(found.runs.values())
    hider = PathHider(found)
    for condition in options.where:
        found = select(found, condition)

    shared = hider.hide(found)
    comparisons = compare(shared, options.metric, hider.hide(options.baseline), options.best_over)
    warn_of_other_metrics(comparisons, options.metric)
    counted = track(comparisons, "Comparing", transient=True, disable=not sys.stdout.isatty())
    earlier = None
    if not options.no_plots:
        from attnlab.analysis.plots.earlier import EarlierPlots  # it imports matplotlib

        earlier = EarlierPlots(out)
    sections = [make_section(comparison, not options.no_plots, earlier) for comparison in counted]
    for section in sections:
        section.edits = [replace(edit, diff=hider.hide_in_code(edit.diff)) for edit in edits(section.comparison)]
    make_titles_distinct(sections)
    files = documents(shared, sections, hider.hide(options.where), with_curves=not options.no_plots)
    save(files | earlier.files() if earlier else files, out)
    if options.json:
        ANSWER["comparisons"] = as_json(comparisons)
    if shared != found:  # the commands in the terminal must work on this machine, so they keep their paths
        comparisons = compare(found, options.metric, options.baseline, options.best_over)
        sections = [make_section(comparison, with_plots=False) for comparison in comparisons]
        make_titles_distinct(sections)
    print_sections(sections)
    print(f"\n{census(found)}\nOpen {out / 'index.html'} in a browser.")
    print(f"Tables{'' if options.no_plots else ' and plots'} are in {out}, in one folder per comparison.")
    return 0
