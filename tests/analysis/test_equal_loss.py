import json

import pytest

AXES = {"model.architecture": ["enc_dec", "lstm"]}


def sweep(outputs, curves, axes=AXES):
    """A run for each curve of (seconds, validation loss), two a variant."""
    (values,) = axes.values()
    record = outputs.sweep("rivals", axes, {value: [30, 31] for value in values}, seeds=(0, 1))
    folders = [outputs.root / "runs" / cell["run"] for cell in json.loads(record.read_text(encoding="utf-8"))["cells"]]
    for folder, curve in zip(folders, curves, strict=True):
        lines = [{"seconds": 1, "train_loss": 0.1}, *({"seconds": at, "validation_loss": loss} for at, loss in curve)]
        (folder / "metrics.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines), encoding="utf-8")
    return folders


CURVES = [
    [(10, 5.0), (20, 1.0)],  # 3.0 at 15
    [(10, 4.0), (20, 2.0), (30, 3.5), (40, 1.0)],  # first at 15, and again later
    [(8, 6.0), (16, 3.0), (24, 3.2)],  # its best is the worst of all
    [(8, 5.0), (16, 4.0), (24, 2.0)],  # at 20
]


def test_times_are_to_the_lowest_loss_that_every_run_reached(outputs, aggregate, read_csv):
    sweep(outputs, CURVES)
    assert aggregate()[0] == 0
    assert [float(row["seconds_to_equal_loss"]) for row in read_csv("results/rivals/table.csv")] == [15, 18]
    table = (outputs.root.parent / "results/rivals/table.md").read_text(encoding="utf-8")
    assert "validation loss first reached 3.0000" in table and "time to equal loss (s)" in table


def test_a_run_of_another_machine_sets_neither_the_loss_nor_a_time(outputs, comparisons):
    path = sweep(outputs, CURVES)[2] / "run.json"
    path.write_text(path.read_text(encoding="utf-8").replace("Test CPU", "Other CPU"), encoding="utf-8")
    (comparison,) = comparisons()
    assert comparison.equal_loss.loss == 2
    assert [comparison.figure(row, "seconds_to_equal_loss") for row in comparison.rows] == [18.75, 24]


@pytest.mark.parametrize(
    ("first", "axes"),
    [
        ([(10, 2.5), (20, 1.0)], AXES),  # below the goal from its first validation
        ([(20, 3.0)], AXES),
        (CURVES[0], {"model.pe": ["sin", "rel"]}),
    ],
)
def test_no_time_is_given_where_it_is_unknown_or_not_asked(outputs, aggregate, read_csv, first, axes):
    sweep(outputs, [first, *CURVES[1:]], axes)
    assert aggregate()[0] == 0
    assert "seconds_to_equal_loss" not in read_csv("results/rivals/table.csv")[0]


def test_losses_of_different_vocabularies_are_not_timed(outputs, comparisons):
    path = sweep(outputs, CURVES)[0] / "run.json"
    record = json.loads(path.read_text(encoding="utf-8"))
    record["data"]["vocabulary"] = "another"
    path.write_text(json.dumps(record), encoding="utf-8")
    assert comparisons()[0].equal_loss is None


def test_a_missing_curve_is_named(outputs, comparisons, messages):
    (sweep(outputs, CURVES)[0] / "metrics.jsonl").unlink()
    assert comparisons()[0].equal_loss is None
    assert "metrics.jsonl is missing or damaged" in messages.text
