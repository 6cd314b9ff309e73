import json
import runpy
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from attnlab.cli import run
from attnlab.config.setting import as_dict
from attnlab.data.corpus import stage_corpus
from attnlab.runs.composer import compose_run
from tiny import ROOT, TINY, colour_data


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


def lines(word, count=40):
    return "".join(f"{word} number {number}\n" for number in range(count))


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.slow
@pytest.mark.parametrize("packing", [None, "zip", "gztar"])
def test_only_the_data_that_was_read_is_copied(report, outputs, handin, packing):
    read = {f"{split}.{side}" for split in ("train", "test") for side in ("en", "de")}
    for name in (*read, "train.fr", ".env", ".git/config", "names.csv", "README.md"):
        Path("texts", name).parent.mkdir(exist_ok=True, parents=True)
        Path("texts", name).write_text(lines(name), encoding="utf-8")
    source = Path(shutil.make_archive("texts", packing, ".", "texts")).name if packing else "texts"
    run_on(outputs, "data=file", "task=translation", f"data.path={source}", "data.source=en", "data.target=de")
    report()
    assert handin()[0] == 0 and [path.name for path in Path("handin/data").iterdir()] == [source]
    if packing:
        shutil.unpack_archive(f"handin/data/{source}", "unpacked")
    assert files_in("unpacked/texts" if packing else "handin/data/texts") == read


@pytest.mark.slow
def test_a_file_that_was_added_after_training_is_not_handed_in(report, outputs, handin):
    Path("texts").mkdir()
    Path("texts/novel.txt").write_text(lines("novel", 200), encoding="utf-8")
    run_on(outputs, "data=file", "task=lm", "data.path=texts")
    Path("texts/diary.txt").write_text(lines("diary"), encoding="utf-8")
    report()
    code, said = handin()
    assert code == 1 and "has changed" in said and not Path("handin/data").exists()


@pytest.mark.slow
def test_of_the_reports_folder_only_what_its_text_uses_is_copied(report, outputs, handin):
    outputs.run(edits={"config.corpus.kind": "builtin"})
    report()
    own = {"sections/method.tex": r"\input{mine} % \input{notes}", "mine.tex": r"\includegraphics[width=2cm]{my/plot}"}
    for name, text in (own | dict.fromkeys(["my/plot.png", "notes.tex", "report.fls", "marks.csv"], "x")).items():
        Path("report", name).parent.mkdir(exist_ok=True)
        Path("report", name).write_text(text, encoding="utf-8")
    assert "left out: marks.csv, notes.tex." in handin()[1]
    left_out = files_in("report") - files_in("handin/report")
    assert left_out == {".report.json", "report.pdf", "report.fls", "notes.tex", "marks.csv"}


@pytest.mark.slow
@pytest.mark.parametrize("limit", [2_000, 200_000], ids=["in the report", "in the data"])
def test_a_limit_on_the_size_of_files_is_explained_and_loses_nothing(report, outputs, handin, limit):
    resource = pytest.importorskip("resource")
    Path("novel.txt").write_text(lines("novel", 20_000), encoding="utf-8")
    run_on(outputs, "data=file", "task=lm", "data.path=novel.txt")
    report()
    assert handin()[0] == 0
    before = {name: Path("handin", name).read_bytes() for name in files_in("handin")}
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, usual[1]))
    try:
        code, said = handin()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert code == 1 and "Error: Cannot write" in said and "File too large" in said
    assert {name: Path("handin", name).read_bytes() for name in files_in("handin")} == before
    assert not [*Path().glob(".partial-*"), *Path().glob("handin.*")]
    assert handin()[0] == 0 and not list(Path("report").rglob("*.edited-*"))


@pytest.mark.slow
def test_no_path_leaves_and_the_hand_ins_commands_give_the_same_runs(report, handin, tmp_path, monkeypatch, capsys):
    home = tmp_path / "home" / "Ada O'Lovelace"
    home.mkdir(parents=True)
    plugin = home / "mine.py"
    plugin.write_text(f"# See {home}/notes.txt\nimport attnlab\n", encoding="utf-8")
    places = [f"plugins={plugin}", f"output_dir={home}/my runs", f"data.root={home}"]
    assert run("train", [*colour_data(home, "classification"), *TINY, *places, "seed=0"]) == 0
    (record,) = home.glob("my runs/runs/*/run.json")
    said = {"warnings": [f"Not read: {home}/names.csv."], "error": 'File "/opt/Lovelace/x.py", line 3'}
    record.write_text(json.dumps(json.loads(record.read_bytes()) | said), encoding="utf-8")

    monkeypatch.setenv("HOME", str(home))
    report("--runs", f"{home}/my runs", "--appendix")
    assert handin()[0] == 0
    assert run("aggregate", [f"{home}/my runs", "--no-plots", "--where", f"data.path={home}/colours.jsonl"]) == 0
    publish = runpy.run_path(str(ROOT / "scripts/publish.py"))["main"]
    monkeypatch.setattr("sys.argv", ["publish.py", f"{home}/my runs"])
    assert publish() == 0
    for path in (Path(folder, name) for folder in ("report", "handin", "results") for name in files_in(folder)):
        content = path.read_bytes().replace(rb"\allowbreak{}", b"")
        assert tmp_path.name.encode() not in content and b"Lovelace" not in content, path

    readme = Path("handin/README.md").read_text(encoding="utf-8")
    assert "Copy data/colours.jsonl from this folder to colours.jsonl there" in readme
    Path("elsewhere").mkdir()
    for path in (Path("handin/data/colours.jsonl"), *Path("handin/records/runs").glob("*/code/mine.py")):
        shutil.copy(path, "elsewhere")
    monkeypatch.chdir("elsewhere")
    (command,) = (line for line in readme.splitlines() if "src/main.py" in line)
    assert run("train", shlex.split(command)[2:]) == 0
    (again,) = Path("outputs").glob("runs/*/run.json")
    assert json.loads(again.read_bytes())["metrics"] == json.loads(record.read_bytes())["metrics"]


@pytest.mark.slow
def test_a_pdf_from_before_the_latest_runs_is_not_complete(report, outputs, handin):
    outputs.run(edits={"config.corpus.kind": "builtin"})
    report()
    Path("mine.pdf").write_bytes(b"from Overleaf")
    outputs.run(seed=1, edits={"config.corpus.kind": "builtin"})
    for _ in range(2):
        code, said = handin("--pdf", "mine.pdf")
        assert code == 1 and "mine.pdf was made before" in said
    Path("mine.pdf").write_bytes(b"compiled again")
    assert handin("--pdf", "mine.pdf")[0] == 0


@pytest.mark.slow
def test_the_files_that_a_plugin_read_are_named_and_not_copied(report, outputs, handin):
    Path(".env").write_text("TOKEN=secret", encoding="utf-8")
    reads = {"mine.py": {"file ./.env": "a1", "file ./absent.txt": "missing", "variable SLOPE": "b2"}}
    outputs.run(edits={"config.corpus.kind": "builtin", "code.reads": reads})
    report()
    assert "Your plugins read .env." in handin()[1] and not list(Path("handin").rglob(".env"))
    assert "not in this folder: .env." in Path("handin/README.md").read_text(encoding="utf-8")


STUDY = """# @package _global_
plugins: [ideas/cube.py]
train: {label_smoothing: 0.25}
study:
  seeds: [0]
  variants: {baseline: {}, cube: {model.activation: cube}}
"""
CUBE = """import attnlab

@attnlab.register("model.activation", "cube")
def cube(x):
    return x**3
"""


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["conf", "settings"])
def test_the_commands_find_the_users_config_files_and_plugins(report, handin, tmp_path, monkeypatch, capsys, folder):
    study = Path(folder, "study", "mine.yaml")
    rows = "".join(f"{colour} thing {n},{colour}\n" * 3 for n in range(20) for colour in ("red", "blue"))
    for path, text in ((study, STUDY), (Path("ideas/cube.py"), CUBE), (Path("rows.csv"), f"text,label\n{rows}")):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    flags = [] if folder == "conf" else ["--config-dir", folder]
    data = ["data=file", "data.path=rows.csv", "task=classification"]
    assert run("train", [*flags, "study=mine", *data, *TINY, "model.check=false"]) == 0
    runs = sorted(Path("outputs/runs").iterdir())
    numbers = json.loads((runs[0] / "test.input-numbers.json").read_bytes())
    assert all(numbers.count(number) == 3 for number in numbers)
    assert "a copy of an earlier one in 80 of the 120 rows" in stage_corpus(compose_run(data)).notes[-1]

    study.unlink()
    report()
    assert handin()[0] == 0
    fresh = shutil.copytree("handin", tmp_path / "fresh")
    shutil.copy(fresh / "data" / "rows.csv", fresh)
    readme = (fresh / "README.md").read_text(encoding="utf-8")
    assert f"to {folder}/study/mine.yaml there" in readme and "to ideas/cube.py there" in readme
    (command,) = (line for line in readme.splitlines() if "study=mine" in line and line.startswith("    "))
    shutil.copytree("outputs/runs", fresh / "outputs" / "runs")
    started = subprocess.run(
        [sys.executable, ROOT / "src" / "main.py", *shlex.split(command)[2:]], cwd=fresh, capture_output=True, text=True
    )
    assert started.returncode == 0, started.stderr
    assert sorted(path.name for path in (fresh / "outputs" / "runs").iterdir()) == [path.name for path in runs]

    for path in runs:  # as in format 1
        shutil.rmtree(path / "code" / "conf")
    assert "need your file" in handin()[1]
    for text, code in (
        (STUDY.replace("0.25", "0.5"), 1),
        (STUDY.replace("activation: cube", "activation: square"), 1),
        (f"{STUDY}# A remark.\n", 0),
    ):
        study.write_text(text, encoding="utf-8")
        assert handin()[0] == code
    assert Path("handin", study).read_text(encoding="utf-8").endswith("A remark.\n")
