"""The rows of a leaderboard and their names, when runs have parts of the user's."""

import json

from attnlab.analysis.records.collect import collect
from attnlab.analysis.records.filters import select


def train_idea(outputs, version, settings=None):
    """A run with a switch, a stack and an option of that stack."""
    code = {"fingerprint": "c0de0001", "parts": version, "entry_points": ["mine.py"], "plugins": {"mine.py": version}}
    own = {"model.smear": True, "model.stack": "unet", "model.skip": 0.5}
    edits = {f"config.{key}": value for key, value in own.items()}
    folder = outputs.run(code=version, settings=settings, edits=edits | {"code": code})
    record = json.loads((folder / "run.json").read_bytes())
    record["settings"] |= own
    record["group"] += "-idea"
    (folder / "run.json").write_text(json.dumps(record), encoding="utf-8")


def test_a_name_has_every_part_of_the_users_and_no_empty_value(outputs, comparisons):
    baseline = outputs.run().name
    train_idea(outputs, "aaaa")
    train_idea(outputs, "bbbb")
    train_idea(outputs, "bbbb", {"model.heads": 2})
    (board,) = comparisons("leaderboard")
    (plain,) = [row for row in board.rows if baseline in row.ids]
    assert plain.name == "smear=false, stack=plain, heads=4"
    ideas = [row.name for row in board.rows if row is not plain]
    assert len(set(ideas)) == 3 and all("skip=0.5, smear=true, stack=unet" in name for name in ideas)
    assert list(select(collect([outputs.root]), "model.smear=false").runs) == [baseline]


def test_only_the_top_rung_of_a_ladder_is_ranked(outputs, comparisons):
    axes = {"model.pe": ["sin", "rope"], "train.max_steps": [100, 400]}
    scores = {(pe, steps): [steps / 10] for pe in axes["model.pe"] for steps in axes["train.max_steps"]}
    path = outputs.sweep("ladder", axes, scores, seeds=[0], ladder={"key": "train.max_steps", "is_swept": True})
    record = json.loads(path.read_bytes())
    record["rows"] = [
        {"labels": cell["labels"], "runs": [cell["run"]], "rung": {100: -1, 400: 0}[cell["labels"]["train.max_steps"]]}
        for cell in record["cells"]
    ]
    path.write_text(json.dumps(record), encoding="utf-8")
    (board,) = comparisons("leaderboard")
    assert [row.runs[0].value("train.max_steps") for row in board.rows] == [400, 400]
