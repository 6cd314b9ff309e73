import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from attnlab.analysis.records.frame import results
from attnlab.analysis.tables.markup import escape_latex, escape_markdown

PE = {"model.pe": ["sin", "rel", "none"]}
SCORES = {"sin": [30.0, 30.5, 31.0], "rel": [30.2, 31.4, 30.9], "none": [12.0, 13.0, 11.5]}
ODD = ["=1+1 <b>x</b> | [red]*y*", "\\input{a} 5% $b$ & #_^~\n\x1b[2J"]
SOURCE = str(Path(__file__).parents[2] / "src")


def files(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()
    }


def odd_sweep(outputs):
    meanings = {ODD[0]: {}, ODD[1]: {"model.pe": "none"}}
    scores = dict(zip(ODD, (SCORES["sin"], SCORES["none"]), strict=True))
    outputs.sweep("odd", {"variant": ODD}, scores, meanings=meanings, question=ODD[0])


def test_a_sweep_becomes_tables(outputs, aggregate, read_csv):
    published = {"source": "A paper", "note": "Ten times larger.", "rows": []}
    published["rows"].append({"labels": {"model.pe": "sin"}, "figures": {"test_bleu": 27.3}})
    outputs.sweep("pe", PE, SCORES, published=published)
    code, printed = aggregate()
    assert code == 0
    assert re.search(r"none +3 .* 12\.17 ± 0\.76 +-18\.33 .* worse", printed)
    assert "index.html" in printed
    sin, _, none = read_csv("results/pe/table.csv")
    assert list(sin)[:2] == ["model.pe", "n"]
    assert (sin["test_bleu_mean"], sin["test_bleu_std"], none["verdict"]) == ("30.5", "0.5", "worse")
    assert (float(sin["deviation_test_bleu"]), none["published_test_bleu"]) == (pytest.approx(3.2), "")
    assert len(read_csv("results/runs.csv")) == 9
    for name in ("pe/table.md", "pe/table.tex", "summary.md", "index.html"):
        text = Path("results", name).read_text(encoding="utf-8")
        assert all(part in text for part in ("12.17", "worse", "Ten times larger.", "intervals are not adjusted"))


def test_no_runs_changes_nothing(aggregate, tmp_path):
    code, printed = aggregate()
    assert (code, list(tmp_path.iterdir())) == (0, [])
    assert "No runs" in printed


@pytest.mark.slow
def test_aggregating_again_gives_the_same_files_in_another_process_without_torch(outputs, aggregate):
    outputs.sweep("pe", PE, SCORES)
    outputs.run(settings={"model.layers": 3})
    aggregate()
    script = (
        "import sys; from attnlab.cli import run; code = run('aggregate', ['--no-plots', '--out', 'again']);"
        "sys.exit(code or sorted({'torch', 'matplotlib'} & set(sys.modules)) or 0)"
    )
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": SOURCE}, check=True)
    assert files("again") == files("results")


@pytest.mark.parametrize(
    "damage",
    [
        None,
        "",
        '{"format": 1, "id"',
        "[]",
        {"format": 2},
        {"config": 3},
        {"metrics": {}},
        {"parameters": "many"},
        {"data": 1},
    ],
)
def test_a_damaged_run_is_named_and_stops_nothing(outputs, aggregate, read_csv, damage):
    outputs.sweep("pe", PE, SCORES)
    path = outputs.run() / "run.json"
    if damage is None:
        path.unlink()
    else:
        text = damage if isinstance(damage, str) else json.dumps(json.loads(path.read_bytes()) | damage)
        path.write_text(text, encoding="utf-8")
    code, printed = aggregate()
    assert code == 0
    assert re.search(f"Warning: Skipped .*{path.parent.name}", printed)
    assert "1 damaged" in printed
    assert [row["n"] for row in read_csv("results/pe/table.csv")] == ["2", "3", "3"]


def test_only_our_own_outdated_files_are_removed(outputs, aggregate):
    path = outputs.sweep("pe", PE, SCORES)
    aggregate()
    for name in ("pe/notes.txt", "pe/table.tex", "published/index.html"):
        Path("results", name).parent.mkdir(exist_ok=True)
        Path("results", name).write_bytes(b"mine")
    path.unlink()
    outputs.sweep("published", PE, SCORES)
    assert aggregate()[0] == 0
    assert files("results/pe") == {"notes.txt": b"mine", "table.tex": b"mine"}
    assert files("results/published") == {"index.html": b"mine"}


def test_a_file_in_the_way_is_not_overwritten(outputs, aggregate):
    outputs.run()
    Path("results").mkdir()
    Path("results/summary.md").write_bytes(b"mine")
    code, printed = aggregate()
    assert (code, files("results")) == (1, {"summary.md": b"mine"})
    assert "--out" in printed


def test_a_sweeps_name_stays_inside_the_results_folder(outputs, aggregate, tmp_path):
    path = outputs.sweep("pe", PE, SCORES)
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"name": "../a:b"}), encoding="utf-8")
    aggregate()
    assert [path.parent for path in tmp_path.rglob("*a_b")] == [tmp_path / "results"]


def test_the_tables_that_lack_the_chosen_metric_are_named(outputs, aggregate):
    outputs.sweep("pe", PE, SCORES)
    outputs.sweep("words", PE, SCORES, fixed={"task": "lm"})
    assert "keep their own" not in aggregate("--metric", "loss")[1]
    assert "no metric chrf, so they keep their own: words uses perplexity" in aggregate("--metric", "chrf")[1]


def test_where_filters_by_setting_and_by_label(outputs, aggregate, read_csv):
    outputs.sweep("pe", PE, SCORES)
    outputs.run(settings={"optimizer.lr": 0.01})
    odd_sweep(outputs)
    aggregate("--where", "model.pe=rel,none", "--where", "optimizer.lr=1e-3", "--metric", "chrf")
    rel, none = read_csv("results/pe/table.csv")
    assert (rel["verdict"], none["verdict"], none["unfinished"]) == ("baseline", "worse", "0")
    assert "test chrF | difference" in Path("results/pe/table.md").read_text(encoding="utf-8")
    aggregate("--where", f"variant={ODD[1]}")
    assert [row["model.pe"] for row in read_csv("results/runs.csv")] == ["none"] * 3


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (["nowhere"], "nowhere is not a folder"),
        (["--where", "model.pe"], "needs a key and a value"),
        (["--where", "model.p=sin"], "Did you mean model.pe?"),
        (["--where", "model.pe=sine"], "Did you mean sin?"),
        (["--metric", "blue"], "Did you mean bleu?"),
        (["--baseline", "model.pe=non"], "Did you mean model.pe=none?"),
        (["--best-over", "optimizer.lr"], "varies this key and another"),
        (["--out", "outputs/sweeps/pe/sweep.json"], "is a file"),
    ],
)
def test_a_wrong_option_gets_its_remedy(outputs, aggregate, arguments, remedy):
    outputs.sweep("pe", PE, SCORES)
    code, printed = aggregate(*arguments)
    assert (code, Path("results").exists()) == (1, False)
    assert remedy in printed


def test_labels_stay_text(outputs, aggregate, read_csv):
    odd_sweep(outputs)
    _, printed = aggregate()
    assert ODD[0] in printed
    assert "\x1b" not in printed
    assert [row["variant"] for row in read_csv("results/odd/table.csv")] == ["'" + ODD[0], ODD[1]]
    assert "<b>" not in Path("results/index.html").read_text(encoding="utf-8")
    assert escape_latex("a_b & 5% \\x{}") == r"a\_b \& 5\% \textbackslash{}x\{\}"
    assert escape_markdown("no_pe") == "no_pe"

    from markdown_it import MarkdownIt  # rich brings it

    page = MarkdownIt().enable("table").render(Path("results/summary.md").read_text(encoding="utf-8"))
    assert "<td>=1+1 &lt;b&gt;x&lt;/b&gt; | [red]*y*</td>" in page
    assert r"<td>\input{a} 5% $b$ &amp; #_^~\n\x1b[2J</td>" in page


@pytest.mark.skipif(not shutil.which("xelatex"), reason="needs XeLaTeX")
def test_the_latex_table_compiles(outputs, aggregate):
    odd_sweep(outputs)
    aggregate()
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    Path("main.tex").write_text(start + r"\input{results/odd/table}\end{document}", encoding="utf-8")
    done = subprocess.run(["xelatex", "-halt-on-error", "-no-pdf", "main"], capture_output=True, input=b"")
    assert done.returncode == 0, done.stdout
    assert b"Overfull" not in done.stdout


def test_results_is_a_frame_with_text_as_typed(outputs):
    outputs.root.mkdir()
    assert results().empty
    outputs.run(12.5, seed=4, edits={"config.tag": "=mine"})
    outputs.run(status="failed", settings={"model.pe": "rope"})
    frame = results()
    assert frame[["status", "seed", "model.pe"]].to_numpy().tolist() == [["finished", 4, "sin"], ["failed", 0, "rope"]]
    assert (frame["test_bleu"].mean(), frame["tag"][0]) == (12.5, "=mine")


def test_the_page_of_a_run_names_the_training_that_it_shares(outputs, aggregate):
    first = outputs.run()
    outputs.run(settings={"decode.beam": 4}, edits={"trained_in": first.name})
    assert aggregate()[0] == 0
    page = Path("results/index.html").read_text(encoding="utf-8")
    assert re.findall(r'"training shared with": ?"(.*?)"', page) == [first.name]
