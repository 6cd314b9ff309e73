import json
import zipfile
from pathlib import Path

import pytest

from attnlab.cli import run
from attnlab.config.setting import as_dict
from attnlab.data.corpus import stage_corpus
from attnlab.runs.composer import compose_run
from tiny import colour_data


@pytest.fixture
def handin(report, monkeypatch, capsys):
    """Runs the command without plots, and with a PDF that is not compiled. Returns its exit code and what it said."""

    def compile_pdf(folder):
        (folder / "report.pdf").write_bytes((folder / "generated" / "results.tex").read_bytes())
        return folder / "report.pdf"

    monkeypatch.setattr("attnlab.report.pdf.compile_pdf", compile_pdf)
    monkeypatch.setattr("attnlab.analysis.plots.plots.plots", lambda *arguments, **options: [])

    def handin(*arguments):
        capsys.readouterr()
        return run("handin", ["report", *arguments]), "".join(capsys.readouterr())

    return handin


def run_on(outputs, *overrides):
    """A run whose record describes real text."""
    config = compose_run(list(overrides))
    recorded = {f"config.{key}": value for key, value in as_dict(config).items() if key in ("task", "data", "corpus")}
    facts = {"data.fingerprints": stage_corpus(config).fingerprints, "data.name": "own"}
    outputs.run(settings={"task": config.task}, edits=recorded | facts)


@pytest.mark.slow
def test_the_report_is_brought_up_to_date_and_only_its_runs_are_gathered(report, outputs, handin):
    built_in = {"run": {"edits": {"config.corpus.kind": "builtin"}}}
    outputs.sweep("pe", {"model.pe": ["sin", "none"]}, {"sin": [30, 31, 32], "none": [20, 21, 22]}, **built_in)
    (outputs.run(settings={"model.layers": 9}) / "model.safetensors").write_bytes(b"weights")
    report("pe", "--author", "Me_*", "--baseline", "model.pe=none")
    outputs.sweep("pe", {"model.pe": ["sin", "none"]}, {"sin": [35], "none": [None]}, seeds=[3], **built_in)
    code, said = handin()
    assert code == 1 and "unfinished runs is 1" in said and "still stock text" in said
    assert "sin & 4 & 32.00" in Path("handin/report.pdf").read_text(encoding="utf-8")
    assert len([*Path("handin/records/runs").iterdir()]) == 7 and Path("handin/report/report.tex").exists()
    readme = Path("handin/README.md").read_text(encoding="utf-8")
    for words in (r"Me\_\*", "pe=sin (+11.00)", "    python src/main.py -m model.pe=sin,none seed=", "Test CPU"):
        assert words in readme
    assert run("aggregate", ["handin/records", "--no-plots", "--baseline", "model.pe=none"]) == 0
    assert Path("results/pe/table.csv").read_bytes() == Path("handin/results/pe/table.csv").read_bytes()


@pytest.mark.slow
def test_a_corpus_is_packed_and_must_be_the_text_that_the_runs_read(report, outputs, handin):
    (folder := Path("corpora/multi30k_en_de")).mkdir(parents=True)
    for name in (f"{split}.{language}" for split in ("train", "validation", "test") for language in ("en", "de")):
        (folder / name).write_text("".join(f"{name} {number}\n" for number in range(20)), encoding="utf-8")
    run_on(outputs, "data=multi30k", "data.root=corpora")
    report()
    assert handin()[0] == 0
    assert "multi30k_en_de/test.jsonl.gz" in zipfile.ZipFile("handin/data/multi30k_en_de.zip").namelist()
    (folder / "test.de").write_text("other\n" * 20, encoding="utf-8")
    code, said = handin()
    assert code == 1 and "differs in: test" in said


@pytest.mark.slow
def test_own_files_are_copied_and_nothing_of_the_users_is_replaced(report, outputs, handin, tmp_path):
    run_on(outputs, *colour_data(tmp_path, "classification"))
    report()
    assert handin()[0] == 0
    assert Path("handin/data/colours.jsonl").read_bytes() == Path("colours.jsonl").read_bytes()
    Path("handin/report/sections/method.tex").write_text("Mine.", encoding="utf-8")
    for arguments, error in (([], "would delete"), (["--out", "outputs"], "not a hand-in"), (["--out", "."], "is not")):
        code, said = handin(*arguments)
        assert code == 1 and error in said
    assert Path("handin/report/sections/method.tex").read_text(encoding="utf-8") == "Mine."


def test_a_missing_report_or_one_that_needs_more_is_explained(report, positions, handin):
    assert "There is no report in report" in handin()[1]
    report()
    record = json.loads(Path("report/.report.json").read_bytes())
    for request, remedy in (({}, "once more"), (record["request"] | {"plugins": ["mine.py"]}, "Add --plugins mine.py")):
        Path("report/.report.json").write_text(json.dumps(record | {"request": request}), encoding="utf-8")
        code, said = handin()
        assert code == 1 and remedy in said and not Path("handin").exists()


@pytest.mark.slow
def test_files_of_one_name_a_pdf_from_elsewhere_and_nothing_lost(report, outputs, handin):
    for language in ("en", "de"):
        Path(language).mkdir()
        Path(language, "train.txt").write_text("".join(f"{language} {n}\n" for n in range(40)), encoding="utf-8")
    run_on(outputs, "data=file", "task=translation", "data.path=en/train.txt", "data.target_path=de/train.txt")
    report()
    Path("mine.pdf").write_bytes(b"from Overleaf")
    assert handin("--pdf", "mine.pdf")[0] == 0 and Path("handin/report.pdf").read_bytes() == b"from Overleaf"
    Path("de/train.txt").unlink()
    Path("report/sections/method.tex.new-1").touch()
    code, said = handin()
    assert code == 1 and "method.tex.new-1" in said
    assert Path("handin.previous-1/data/2-train.txt").read_text(encoding="utf-8").startswith("de 0")


def test_the_commands_say_which_version_of_a_plugin_each_one_needs(report, outputs):
    def version(parts):
        return {
            "code": parts,
            "edits": {"code": {"fingerprint": "c0de", "parts": parts, "plugins": {"mine.py": parts}}},
        }

    runs = [
        outputs.run(score, settings={"model.pe": "rope"}, **version(parts)) for score, parts in ((1, "a"), (2, "b"))
    ]
    commands = report()["generated/commands.txt"]
    assert all(f"copies in the run {each.name}/code/" in commands for each in runs)
