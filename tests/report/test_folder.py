from pathlib import Path

import pytest

from attnlab.cli import run

pytestmark = pytest.mark.usefixtures("positions")


def write(name, text):
    Path("report", name).write_text(text, encoding="utf-8")


def test_writing_twice_changes_nothing_and_the_cover_is_remembered(report):
    first = report("--title", "Mine", "--author", "Me", "--student-number", "007")
    assert "Student number: 007" in first["generated/cover.tex"]
    assert report() == first


def test_edited_prose_survives_while_tables_refresh(report, outputs, capsys):
    report()
    write("sections/introduction.tex", r"My words \cite{zhang2019}.")
    outputs.sweep("pe", {"model.pe": ["sin", "none"]}, {"sin": [35], "none": [25]}, seeds=[3])
    capsys.readouterr()
    for files in (report(), report()):
        assert files["sections/introduction.tex"] == r"My words \cite{zhang2019}."
        assert "sin & 4 & 32.00" in files["generated/results.tex"]
        assert files["generated/references.tex"].startswith(r"\bibitem{zhang2019}")
    said = capsys.readouterr().out.splitlines()
    assert "Kept as you edited them: sections/introduction.tex." in said
    assert "introduction" not in next(line for line in said if line.startswith("Stock text"))


def test_new_mathematics_is_offered_once_beside_an_edited_section(report, outputs):
    report()
    write("sections/method.tex", "Mine.")
    outputs.sweep("rope", {"model.pe": ["rope"]}, {"rope": [1, 2, 3]})
    report()
    files = report()
    assert files["sections/method.tex"] == "Mine."
    assert "Rotary" in files["sections/method.tex.new-1"]
    assert "sections/method.tex.new-2" not in files


def test_each_edit_to_a_generated_file_is_set_aside(report):
    fresh = report()["generated/results.tex"]
    for edit in ("first", "second"):
        write("generated/results.tex", edit)
        files = report()
    assert [files[f"generated/results.tex{end}"] for end in ("", ".edited-1", ".edited-2")] == [
        fresh,
        "first",
        "second",
    ]


def test_only_our_own_outdated_files_are_removed(report):
    before = report()
    write("generated/mine.txt", "mine")
    after = report("--where", "model.pe=none")
    assert "class Sinusoidal" in "".join(before.values())
    assert "class Sinusoidal" not in "".join(after.values())
    assert after["generated/mine.txt"] == "mine"


def test_published_results_are_read_and_left_alone(outputs, capsys):
    published = Path("results/published")
    published.parent.mkdir()
    outputs.root.rename(published)
    before = sorted(published.rglob("*"))
    assert run("report", ["--runs", str(published), "--no-pdf"]) == 0
    assert run("report", ["--runs", str(published), "--out", str(published)]) == 1
    assert "is not a report's folder" in capsys.readouterr().err
    assert sorted(published.rglob("*")) == before
    assert Path("results/report-en/report.tex").exists()


def test_a_damaged_record_stops_before_anything_is_overwritten(report, capsys):
    report()
    write(".report.json", "{")
    assert run("report", ["--out", "report"]) == 1
    assert "which files you have edited" in capsys.readouterr().err


def test_without_xelatex_the_project_is_written_and_the_packages_are_named(report, monkeypatch, messages):
    monkeypatch.setenv("PATH", "")
    assert run("report", ["--out", "report"]) == 0
    assert "texlive-xetex texlive-lang-chinese" in messages.text
    assert Path("report/report.tex").exists()


def test_the_aggregator_keeps_each_edit_also_when_its_comparison_comes_and_goes(outputs):
    def aggregate(*arguments):
        assert run("aggregate", ["--no-plots", *arguments]) == 0

    outputs.run(settings={"model.layers": 9})
    aggregate()
    table = Path("results/pe/table.tex")
    fresh = table.read_bytes()
    table.write_bytes(b"first")
    aggregate()
    table.write_bytes(b"second")
    aggregate("--where", "model.layers=9")
    assert table.read_bytes() == b"second" and not table.with_suffix(".md").exists()
    aggregate()
    aggregate()
    assert [path.read_bytes() for path in sorted(table.parent.glob("table.tex*"))] == [fresh, b"first", b"second"]
