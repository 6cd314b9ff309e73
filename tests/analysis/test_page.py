import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
FLAGS += " --disable-component-update --disable-sync"
LABEL = "<img src=x onerror=document.title='run'> $a^$"

# What a reader does: click a header twice, and look.
VISIT = """<script>addEventListener("load", () => {
  const table = document.querySelector("table");
  const header = [...table.querySelectorAll("th")].find((each) => each.textContent === "difference");
  const click = () => (header.click(), [...table.tBodies[0].rows].map((row) => row.cells[0].textContent));
  const images = [...document.images].map((image) => image.naturalWidth > 0);
  document.body.textContent = JSON.stringify({up: click(), down: click(), images, title: document.title});
})</script>"""


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH")
def test_the_page_works_alone_in_a_browser(outputs, aggregate, tmp_path):
    outputs.extras = True
    scores = {
        "plain": [0.5, 0.51, 0.52],
        "deep": [0.7, 0.71, 0.72],
        LABEL: [0.1, 0.11, 0.12],
        "thin": [0.4, 0.41, 0.42],
    }
    meanings = {name: {"model.heads": 1, "model.d_ff": 8 + index} for index, name in enumerate(scores)}
    outputs.sweep("lab", {"variant": list(scores)}, scores, meanings=meanings, fixed={"task": "classification"})
    assert aggregate(plots=True)[0] == 0
    page = Path("results/index.html").read_text(encoding="utf-8")
    assert page.index("deep is better than plain") < page.index("<table")
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    linked = re.findall(r"!\[\w+\]\((.+)\)", Path("results/summary.md").read_text(encoding="utf-8"))
    assert all(Path("results", name).exists() and Path("results", name).with_suffix(".pdf").exists() for name in linked)

    (tmp_path / "alone.html").write_text(page + VISIT, encoding="utf-8")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [CHROMIUM, *FLAGS.split(), *as_root, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    done = subprocess.run([*command, (tmp_path / "alone.html").as_uri()], capture_output=True, check=True, timeout=120)
    seen = json.loads(html.unescape(re.search(r"<body>(.*)</body>", done.stdout.decode(), re.DOTALL)[1]))
    assert seen["up"] == [LABEL, "thin", "deep", "plain"]
    assert seen["down"] == ["deep", "thin", LABEL, "plain"]
    assert seen["images"] == [True] * len(linked)
    assert len(linked) >= 9
    assert seen["title"] == "attnlab results"
