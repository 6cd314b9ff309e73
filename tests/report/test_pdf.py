import re
import shutil
import subprocess
from pathlib import Path

import pytest

from attnlab import registry
from attnlab.cli import run
from attnlab.errors import UserError
from attnlab.report.pdf import compile_pdf
from tiny import ROOT

pytestmark = pytest.mark.skipif(
    not (shutil.which("xelatex") and shutil.which("pdftotext")), reason="needs XeLaTeX and pdftotext (poppler-utils)"
)

ODD = r"""[a]&b_c%#$^~{\input{x}}<<1>>"q"--,,''中文"""
MODERN = {"model.norm_type": "rmsnorm", "model.activation": "swiglu", "model.kv_heads": 2, "optimizer.name": "muon"}


@pytest.mark.slow
@pytest.mark.parametrize("language", ["en", "zh"])
def test_every_part_compiles_and_users_text_stays_text(outputs, messages, language):
    for pe in registry.parts("model.pe"):
        outputs.run(settings={"model.pe": pe, "decode.beam": 4, "train.label_smoothing": 0.1})
    outputs.run(settings={"model.attention": "linear", "model.norm": "post", "optimizer.schedule": "cosine", **MODERN})
    outputs.run(settings={"model.architecture": "lstm", "task": "summarization", "distill.teacher": "teacher"})
    outputs.extras = True
    outputs.sweep(
        ODD.replace("\\", "").translate(str.maketrans("", "", '<>"')),  # as much as Windows allows in a folder's name
        {"variant": ["plain", ODD]},
        {"plain": [0.5, 0.6, 0.7], ODD: [0.8, 0.9, "diverged"]},
        fixed={"task": "classification", "model.architecture": "encoder", "data.name": "own"},
        meanings={"plain": {}, ODD: {"model.layers": 1}},
        question=f"Q{ODD}",
    )
    cover = ["--title", f"T{ODD}", "--author", f"A{ODD}", "--repository", "https://example.org/a%20b#c&d_{e}"]
    assert run("report", ["--lang", language, "--appendix", *cover]) == 0

    command = ["pdftotext", "-raw", "-enc", "UTF-8", f"results/report-{language}/report.pdf", "-"]
    pages = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    text = "".join(pages.split()).replace("’", "'")
    assert pages.count("\f") >= 5
    assert [place for place in "TAQ" if place + ODD not in text] == []
    assert "https://example.org/a%20b#c&d_{e}" in text
    assert "0.6000±0.1000" in text
    assert "??" not in text
    assert "fonts lack" not in messages.text


@pytest.mark.slow
def test_a_folder_of_the_first_release_keeps_its_edits_and_compiles(outputs, messages):
    """The fixture has the prose of a format 1 report for a sweep called `pe`, and its record of that."""
    outputs.extras = True
    outputs.sweep("pe", {"model.pe": ["sin", "none"]}, {"sin": [30, 31, 32], "none": [20, 21, 22]})
    folder = shutil.copytree(ROOT / "tests" / "fixtures" / "report_1", Path("report"))
    for path in (folder / "report.tex", *folder.glob("sections/*.tex")):
        path.write_bytes(path.read_bytes() + b"% edited\n")
    key = re.search(r"discussion-(.*)\.tex", (folder / "README.md").read_text(encoding="utf-8"))[1]
    (folder / f"sections/discussion-{key}.tex").write_text(rf"Mine: \ref{{fig:{key}-comparison}}", encoding="utf-8")
    before = {path: path.read_bytes() for path in folder.rglob("*.tex")}

    assert run("report", ["--out", "report"]) == 0
    assert {path: path.read_bytes() for path in before} == before
    text = subprocess.run(["pdftotext", "report/report.pdf", "-"], capture_output=True, encoding="utf-8").stdout
    assert re.search(r"Mine: \d", text) and "Overfitting" in text and "??" not in text


def document(folder, body):
    source = rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}"
    Path(folder, "report.tex").write_text(source, encoding="utf-8")
    return folder


def test_a_mistake_is_located_and_the_earlier_pdf_is_kept(tmp_path):
    (tmp_path / "report.pdf").write_bytes(b"earlier")
    with pytest.raises(UserError, match=r"(?s)an older version.*report\.tex:1: Misplaced alignment"):
        compile_pdf(document(tmp_path, "this & that"))
    assert (tmp_path / "report.pdf").read_bytes() == b"earlier"


@pytest.mark.slow
def test_gaps_in_the_pdf_are_reported(tmp_path, messages):
    compile_pdf(document(tmp_path, r"Ж \ref{gone}"))
    assert "fonts lack Ж" in messages.text
    assert "refers to gone" in messages.text
