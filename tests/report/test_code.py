"""Listings and commands show the code that ran, whatever the source is today."""

import difflib
import json
import shlex

import pytest

from attnlab import registry
from attnlab.source.fingerprint import fingerprint, has_fingerprint
from attnlab.source.snapshot import PACKAGE, code_files
from fake_runs import write_json

FILE = "model/attention.py"
TODAY = (PACKAGE / FILE).read_text(encoding="utf-8")
PLAIN, SHARPER = "weights = scores.softmax(dim=-1)", "weights = (2 * scores).softmax(dim=-1)"
EDITED = TODAY.replace(PLAIN, SHARPER)
PATCH = "".join(
    difflib.unified_diff(
        TODAY.splitlines(True), EDITED.splitlines(True), f"a/src/attnlab/{FILE}", f"b/src/attnlab/{FILE}"
    )
)


@pytest.fixture
def history(monkeypatch):
    """Git knows the commit `aaa`, with today's attention, and `bbb`, with the edited one."""
    shown = {f"aaa:./{FILE}": TODAY, f"bbb:./{FILE}": EDITED}
    monkeypatch.setattr("attnlab.analysis.records.sources.git", lambda _, name: shown.get(name))


def edited(commit, tag=None):
    files = code_files(("model", "parts")) | {FILE: fingerprint(EDITED.encode(), PACKAGE / FILE)}
    return {"code": "beef0002", "edits": {"code.files": files, "environment.commit": commit, "config.tag": tag}}


def store(folder, name, text):
    (folder / "code").mkdir(exist_ok=True)
    (folder / "code" / name).write_text(text, encoding="utf-8")


def listed(files):
    return "".join(text for name, text in files.items() if name.startswith("generated/listing-"))


@pytest.mark.slow
def test_every_built_in_part_and_model_has_its_listing(report, outputs, messages):
    for key in ("model.pe", "model.attention"):
        for name in registry.parts(key):
            outputs.run(settings={key: name})
    for architecture, task in (("decoder", "lm"), ("encoder", "masked_lm"), ("lstm", "lm")):
        outputs.run(settings={"model.architecture": architecture, "task": task})
    outputs.run(settings={"model.sublayers": "conv+attention+moe", "model.attention_gate": True})
    text = listed(report())
    assert '"model.sublayers", "conv"' in text.replace("\n    ", " ") and "attention_gate" in text
    for name in ("Layer", "EncoderDecoder", "CrossAttention", "Alibi", "Window", "RecurrentLanguageModel"):
        assert f"class {name}(" in text
    assert "no listing" not in messages.text


def test_the_code_of_a_commit_is_listed_and_not_todays(report, outputs, history):
    outputs.run(**edited("bbb"))
    text = listed(report())
    assert SHARPER in text and PLAIN not in text


def test_code_that_is_not_at_hand_is_not_listed(report, outputs, history, messages):
    outputs.run(**edited("aaa"))
    files = report()
    assert "def attention(" not in listed(files) and "class Layer(" in listed(files)
    assert r"\texttt{attention, visible} was not at hand" in files["generated/listings.tex"]
    assert "no listing of attention" in messages.text


def test_an_uncommitted_edit_is_listed_and_the_commands_apply_it(report, outputs, history):
    store(outputs.run(**edited("aaa")), "attnlab.patch", PATCH)
    files = report()
    assert f"\n    {SHARPER}" in files["generated/listing-1.txt"] and PATCH in listed(files)
    assert "git checkout aaa\ngit apply change-1.patch\npython" in files["generated/commands.txt"]
    assert files["generated/change-1.patch"] == PATCH


def test_outside_git_the_whole_source_is_not_taken_for_an_edit(report, outputs):
    texts = {name: (PACKAGE / name).read_text(encoding="utf-8") for name in code_files(("model", "parts"))} | {
        FILE: EDITED
    }
    whole = (
        difflib.unified_diff([], text.splitlines(True), "/dev/null", f"b/src/attnlab/{name}")
        for name, text in texts.items()
    )
    store(outputs.run(**edited(None)), "attnlab.patch", "".join(map("".join, whole)))
    files = report()
    assert SHARPER in files["generated/listing-1.txt"] and "changed code" not in files["generated/listings.tex"]
    assert "git " not in files["generated/commands.txt"] and "no Git commit" in files["generated/reproduction.tex"]


def test_each_version_has_its_difference_its_commit_its_tag_and_its_own_cells(report, outputs, history):
    first = {"edits": {"environment.commit": "aaa", "config.tag": "original"}}
    outputs.sweep("pe", {"model.pe": ["sin", "none"]}, {"sin": [30, 31, 32], "none": [20, 21, 22]}, run=first)
    shape = {"seeds": [0], "run": edited("bbb", "100% mine")}
    path = outputs.sweep("pe", {"model.pe": ["sin"]}, {"sin": [25]}, **shape)
    whole = {"axes": {"model.pe": ["sin", "none"]}, "overrides": ["model.pe=sin,none"], "seeds": [0, 1, 2]}
    write_json(path, json.loads(path.read_bytes()) | whole)
    files = report()
    assert f"-    {PLAIN}\n+    {SHARPER}\n" in listed(files) and PLAIN in files["generated/listing-1.txt"]
    assert (
        r"\texttt{100\% mine} differs from \texttt{original} in model/attention.py"
        in files["generated/reproduction.tex"]
    )
    lines = [shlex.split(line, comments=True) for line in files["generated/commands.txt"].splitlines()[4:-1]]
    assert [{*line} - {"python", "src/main.py", "-m"} for line in lines if line] == [
        {"git", "checkout", "aaa"},
        {"model.pe=sin,none", "tag=original", "seed=0,1,2"},
        {"model.pe=sin", "tag=original", "seed=0,1,2"},
        {"git", "checkout", "bbb"},
        {"model.pe=sin", "tag='100% mine'", "seed=0"},
    ]


def test_a_plugin_is_listed_from_the_runs_copy_and_no_file_outside_it_is_read(report, outputs):
    folder = outputs.run(settings={"model.pe": "spiral"}, edits={"code.plugins": {"mine.py": "0", "../run.json": "1"}})
    store(folder, "mine.py", "raise SystemExit('never run')\n")
    files = report()
    assert "raise SystemExit('never run')\n" in files.values() and '"format"' not in listed(files)
    assert r"\paragraph{spiral.}" in files["sections/method.tex"] and "sec:changes" in files["generated/goals.tex"]


@pytest.mark.parametrize(("form", "said"), [("fast", "a faster form"), ("textbook", "no faster"), (None, "do not say")])
def test_the_form_of_attention_that_ran_is_named(report, outputs, form, said):
    outputs.run(edits={"kernels": {"attention": form}} if form else {})
    text = report()["generated/listings.tex"]
    assert [each for each in ("a faster form", "no faster", "do not say") if each in text] == [said]


def test_a_fingerprint_of_the_first_release_is_recognised():
    source, path = b"assert x, 'a message'\n", PACKAGE / FILE
    assert fingerprint(source, path) != "5f64f5c3" and has_fingerprint(source, path, "5f64f5c3")
    assert not has_fingerprint(source.replace(b"x", b"y"), path, "5f64f5c3")
