"""Splits, subsets, fingerprints and the cache."""

import json
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import attnlab
from attnlab.data import staging, tokens
from attnlab.data.corpus import SPLITS, stage_corpus
from attnlab.errors import UserError

# Sorted by label, as many files are, so that taking the first rows would go wrong
LABELLED = [(f"Text {number}.", "a" if number < 600 else "b" if number < 900 else "c") for number in range(1000)]
TEXT = "".join(f"Line {number} é\n" + "\n" * (number % 7 == 0) for number in range(400))


@pytest.fixture
def labelled(save):
    return save("labelled.csv", "text,label\n" + "".join(f"{text},{label}\n" for text, label in LABELLED))


def label_counts(rows):
    return sorted(Counter(label for _, label in rows).values())


def test_carved_splits_partition_the_rows_and_are_stratified(labelled, stage_file, rows):
    splits = rows(stage_file(labelled, "classification"))
    assert sorted(row for split in SPLITS for row in splits[split]) == sorted(LABELLED)
    assert label_counts(splits["validation"]) == label_counts(splits["test"]) == [10, 30, 60]


def test_limits_give_nested_stratified_subsets_and_leave_the_other_splits(labelled, stage_file, rows):
    whole, large, small = (stage_file(labelled, "classification", f"data.limit_train={n}") for n in (9999, 200, 50))
    assert (whole.subset, small.subset) == (False, True)
    assert set(rows(small)["train"]) < set(rows(large)["train"]) < set(rows(whole)["train"])
    assert label_counts(rows(small)["train"]) == [5, 15, 30]
    assert small.fingerprints["test"] == whole.fingerprints["test"]
    assert stage_file(labelled, "classification", "data.limit_eval=7").rows == {
        "train": 800,
        "validation": 7,
        "test": 7,
    }


def test_shares_pool_the_given_splits(save, stage_file):
    for split, numbers in (("train", range(90)), ("test", range(90, 100))):
        path = save(f"set/{split}.tsv", "".join(f"Number {n}.\tZahl {n}.\n" for n in numbers))
    assert list(stage_file(path.parent, "translation").rows.values()) == [81, 9, 10]
    assert list(stage_file(path.parent, "translation", "data.split=[5,2,3]").rows.values()) == [50, 20, 30]
    with pytest.raises(UserError, match="three fractions"):
        stage_file(path.parent, "translation", "data.split=[0.9,0.1]")


@pytest.mark.slow
@pytest.mark.parametrize("task", ["translation", "lm"])
def test_at_most_5000_rows_are_carved(task, save, stage_file):
    path = save("many.txt", "".join(f"a {n}.\tb.\n" for n in range(120_000)))
    assert stage_file(path, task).rows == {"train": 110_000, "validation": 5000, "test": 5000}


@pytest.mark.parametrize("text", [TEXT, "one long line " * 50 + "\n"], ids=["lines", "one line"])
def test_the_splits_of_a_text_join_to_give_it_back(text, save, stage_file, rows):
    splits = rows(stage_file(save("book.txt", text), "lm"))
    parts = ["".join(line for (line,) in splits[split]) for split in SPLITS]
    assert "".join(parts) == text
    assert [len(part) / len(text) for part in parts] == pytest.approx([0.9, 0.05, 0.05], abs=0.005)


def test_too_little_to_split(save, stage_file):
    with pytest.raises(UserError, match="no text left for the train split"):
        stage_file(save("two.tsv", "One.\tEins.\nTwo.\tZwei.\n"), "translation")


def test_fingerprints_follow_the_text_and_not_its_format_path_or_seed(labelled, save, stage_file):
    records = "".join(json.dumps({"label": label, "text": text}) + "\n" for text, label in LABELLED)
    first = stage_file(labelled, "classification")
    assert stage_file(save("x/b.jsonl", records), "classification", "seed=3").fingerprints == first.fingerprints
    edited = stage_file(save("x/b.jsonl", records.replace("Text 5.", "Text 5!!")), "classification")
    assert sum(edited.fingerprints[split] != first.fingerprints[split] for split in SPLITS) == 1
    windows = save("b.txt", "\ufeff" + TEXT.replace("\n", "\r\n") + "end")
    assert stage_file(windows, "lm").fingerprints == stage_file(save("a.txt", TEXT + "end\n"), "lm").fingerprints


def test_a_corpus_is_read_once_by_runs_that_start_together(labelled, configure, monkeypatch):
    calls, stage = [], staging.stage
    monkeypatch.setattr(staging, "stage", lambda *arguments: calls.append(1) or stage(*arguments))
    base = "data=file", "task=classification", f"data.path={labelled}"
    configs = [
        configure(*base, key) for key in ("seed=1", "model.pe=none", "data.vocab_size=999", "data.lowercase=true")
    ]
    with ThreadPoolExecutor(4) as pool:
        corpora = list(pool.map(stage_corpus, configs))
    assert len(calls) == 1
    assert all(corpus == corpora[0] for corpus in corpora)


@pytest.mark.parametrize("victim", ["corpus.json", "train.arrow"])
def test_an_unfinished_or_damaged_cache_is_made_again(victim, labelled, stage_file, rows):
    corpus = stage_file(labelled, "classification")
    expected, path = rows(corpus), corpus.folder / victim
    path.write_bytes(path.read_bytes()[:40])
    assert rows(stage_file(labelled, "classification")) == expected


@pytest.mark.slow
def test_a_cache_hit_imports_no_heavy_library(tmp_path):
    script = (
        "import sys; from attnlab.config.schema import RunConfig; from attnlab.config.data import DataConfig;"
        "from attnlab.data.corpus import stage_corpus;"
        "stage_corpus(RunConfig(task='lm', data=DataConfig(name='pydoc'), output_dir=sys.argv[1]));"
        "print(*{'pyarrow', 'torch', 'datasets', 'huggingface_hub', 'pandas'} & set(sys.modules))"
    )
    command, source = [sys.executable, "-c", script, str(tmp_path)], Path(attnlab.__file__).parent.parent
    first, second = (subprocess.check_output(command, cwd=source, text=True).split() for _ in range(2))
    assert "pyarrow" in first and "torch" not in first
    assert second == []


def test_a_path_without_data_file_is_not_ignored(labelled, configure):
    with pytest.raises(UserError, match="data=file"):
        stage_corpus(configure(f"data.path={labelled}"))


@pytest.mark.parametrize("when", ["before", "while learning"])
def test_a_cache_that_is_deleted_after_planning_is_made_again(when, labelled, configure, monkeypatch):
    config = configure("data=file", "task=classification", f"data.path={labelled}")
    corpus = stage_corpus(config)
    expected = tokens.load_tokens(corpus, config)[1]["test"].source.ids.tolist()
    shutil.rmtree(corpus.folder.parent)
    if when == "while learning":
        learn = tokens.learn_tokenizer

        def learn_and_delete(*arguments):
            monkeypatch.undo()
            tokenizer = learn(*arguments)
            shutil.rmtree(corpus.folder.parent)
            return tokenizer

        monkeypatch.setattr(tokens, "learn_tokenizer", learn_and_delete)
    assert tokens.load_tokens(corpus, config)[1]["test"].source.ids.tolist() == expected
    shutil.rmtree(corpus.folder.parent)
    labelled.write_text(labelled.read_text(encoding="utf-8").replace("Text 5.", "Other."), encoding="utf-8")
    with pytest.raises(UserError, match="text has changed"):
        tokens.load_tokens(corpus, config)
