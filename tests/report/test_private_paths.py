from pathlib import Path

import pytest

from attnlab.analysis.records.collect import Collection, collect
from attnlab.analysis.records.private_paths import PathHider
from attnlab.cli import run


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Cannot read /home/ada/texts/a.csv. Try again.", "Cannot read a.csv. Try again."),
        ('File "/Users/Ada Lovelace/My Code/mine.py", line 3', 'File "mine.py", line 3'),
        (r"No such file: 'C:\\Users\\Ada Lovelace\\a.csv'", "No such file: 'a.csv'"),
        (r"data.path=D:\ada\a.csv seed=0", "data.path=a.csv seed=0"),
        (r"\\server\ada\a.csv", "a.csv"),
        ("plugins=[/home/ada/a.py,~ada/b.py,../../ada/c.py]", "plugins=[a.py,b.py,c.py]"),
        ("--config-dir=/home/ada", "--config-dir=home"),
        ("file ./../../home/ada/a.csv", "file a.csv"),
        ("file:///home/ada/a.csv", "a.csv"),
        ("/mnt/ada/a.csv and data/b.csv", "a.csv and data/b.csv"),
    ],
)
def test_a_path_in_a_message_is_only_a_name(text, shown):
    assert PathHider(Collection()).hide(text) == shown


def test_what_is_no_path_stays():
    texts = ["https://example.org/a/b", "data/a.csv", "rope/none", "tokens/s", "</s>", "1 / 2", "refs/convert/parquet"]
    texts += [r"\w+|\S", "hydra/sweeper=optuna", "./data/a.csv", "nrefs:1|case:mixed", "/"]
    assert PathHider(Collection()).hide(texts) == texts
    code = '#!/usr/bin/env python\n--- /dev/null\nopen("{}")'
    assert PathHider(Collection()).hide_in_code(code.format("/home/ada/a.txt")) == code.format("a.txt")


def test_classes_that_look_like_paths_stay(outputs):
    outputs.run(0.5, settings={"task": "classification", "data.classes": ("/r/a/x", "/r/b/x")})
    found = collect()
    assert PathHider(found).hide(found) == found


def test_files_of_one_name_stay_apart_and_the_terminal_keeps_commands_that_work(outputs, capsys):
    paths = ["/home/ada/old (1)/a.csv", "/home/ada/new/a.csv"]
    outputs.sweep("x=home_ada_new_a.csv", {"data.path": paths}, dict.fromkeys(paths, (1, 2)), seeds=[0, 1])
    outputs.sweep("pe", {"model.pe": ["sin", "none"]}, {"sin": [3], "none": [2]}, [0], {"data.path": paths[1]})
    assert run("aggregate", ["--no-plots"]) == 0
    assert f"data.path={paths[1]}" in capsys.readouterr().out
    written = "".join(path.read_text(encoding="utf-8") for path in Path("results").rglob("*") if path.is_file())
    assert "data.path=a.csv,2/a.csv" in written and "/ada" not in written and "_ada" not in written


def test_the_published_records_have_no_private_path():
    found = collect([Path(__file__).parents[2] / "results/published/records/sweeps"])
    assert found.sweeps and PathHider(found).hide(found) == found
