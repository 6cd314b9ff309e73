"""The names of versions, the current one, and what each one changed."""

from dataclasses import replace

import pytest

from attnlab.analysis.compare.discover import compare
from attnlab.analysis.page.edits import edits
from attnlab.analysis.page.section import make_section
from attnlab.analysis.records.collect import collect
from attnlab.report.wording import words_in
from attnlab.runs.attempts import Attempt, write_attempts
from attnlab.runs.versions import name_versions
from fake_runs import FakeOutputs

ATTEMPT = Attempt(0, "model.pe=rope", "", "c0de0001", "", ("mine.py",), "", "", "model.pe=sin", "sin", "", 0, "")


@pytest.fixture
def outputs(tmp_path):
    return FakeOutputs(tmp_path)


def train(outputs, version, score, tag=None, status="finished"):
    """Three seeds of a version of mine.py."""
    code = {"fingerprint": "c0de0001", "parts": version, "entry_points": ["mine.py"], "plugins": {"mine.py": version}}
    for seed in range(3):
        fields = {"code": code, "config.tag": tag}
        folder = outputs.run(score + seed / 10, seed, {"model.pe": "rope"}, status, code=version, edits=fields)
        (folder / "code").mkdir()
        (folder / "code" / "mine.py").write_text(f"import torch\nSLOPE = '{version}'\n", encoding="utf-8")


def names(found):
    return list(dict.fromkeys(run.revision for run in found.runs.values()))


def versions_table(outputs, **options):
    return next(table for table in compare(collect([outputs.root]), **options) if table.kind == "singles")


def test_a_version_has_its_tag_or_its_attempt_or_its_number(outputs):
    outputs.run()
    for version, tag in [("a", None), ("b", "steeper"), ("c", None), ("d", None), ("e", "same"), ("f", "same")]:
        train(outputs, version, 30, tag)
    on_first = [replace(ATTEMPT, number=number, parts=version) for number, version in enumerate("abef", 1)]
    write_attempts(outputs.root, [*on_first, replace(ATTEMPT, number=1, parts="d", baseline="other")])
    found = collect([outputs.root])
    assert names(found) == [
        *("attnlab", "mine.py, attempt 1", "steeper", "mine.py, version 3", "mine.py, attempt 1, version 4"),
        *("same, attempt 3", "same, attempt 4"),
    ]
    name_versions(found.runs.values(), found.attempts, words_in("zh"))
    assert names(found)[1] == "mine.py（第 1 次尝试）"


def test_no_card_announces_a_replaced_version(outputs):
    train(outputs, "a", 40)
    train(outputs, "b", 30)
    tables = compare(collect([outputs.root]))
    assert {table.kind for table in tables} == {"singles", "leaderboard"}
    for table in tables:
        section = make_section(table, with_plots=False)
        (headline,) = section.headlines
        assert "mine.py, version 2" in headline and "best" not in headline
        assert "version 1 scored better on validation, but a later version" in " ".join(section.findings)
        marks = next(column for column in section.tables[0].columns if column.header == "version")
        assert marks.cells == ["replaced", "current"]


def test_a_version_that_crashed_is_not_the_baseline(outputs):
    train(outputs, "a", 30, status="failed")
    train(outputs, "b", 30)
    train(outputs, "c", 40)
    assert [row.verdict for row in versions_table(outputs).rows][1:] == ["baseline", "better"]


def test_a_fingerprint_still_chooses_the_baseline(outputs):
    for code, score in (("aaaaaa", 30), ("bbbbbb", 40)):
        for seed in range(3):
            outputs.run(score + seed / 10, seed, code=code)
    rows = versions_table(outputs, baseline="code=bbbbbb").rows
    assert [(row.labels["code"], row.verdict) for row in rows] == [
        ("attnlab, version 1", "worse"),
        ("attnlab, version 2", "baseline"),
    ]


def test_each_version_has_a_diff_to_the_one_before(outputs):
    for version in "abc":
        train(outputs, version, 30)
    first, second = edits(versions_table(outputs))
    assert (first.before, second.before, second.after) == tuple(f"mine.py, version {number}" for number in (1, 2, 3))
    assert second.diff.endswith(" import torch\n-SLOPE = 'b'\n+SLOPE = 'c'\n")
