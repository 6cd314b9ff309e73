"""No split that attnlab makes gives its held-out rows away, and supplied splits lose the training rows that do."""

import json
from collections import Counter

import numpy as np
import pytest

from attnlab.data.corpus import SPLITS, stage_corpus
from attnlab.data.tokens import load_tokens
from attnlab.errors import UserError
from attnlab.runs.composer import compose_run


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def shared(splits, key):
    """The keys that occur in more than one split."""
    counts = Counter(found for split in SPLITS for found in {key(row) for row in splits[split]})
    return [found for found, count in counts.items() if count > 1]


def chat(number, greeting=()):
    texts = [*greeting, *(f"{verb} {number}.{turn}!" for turn in range(3) for verb in ("Ask", "Reply"))]
    return {"messages": [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]}


@pytest.mark.parametrize("spell", [str, str.upper, lambda text: text.replace(" ", "  "), lambda text: text + " more"])
@pytest.mark.parametrize("keys", [(), ("data.split=[0.8,0.1,0.1]",), ("data.overlap=keep",)])
def test_equal_inputs_stay_together_and_every_row_is_used(spell, keys, save, stage_file, rows):
    texts = [f"Text {number} " + "word " * 128 + "end" for number in range(100)]
    records = [{"text": form, "label": "ab"[at % 2]} for at, text in enumerate(texts) for form in (text, spell(text))]
    corpus = stage_file(save("a.jsonl", lines(records)), "classification", *keys)
    assert list(corpus.rows.values()) == [160, 20, 20] and corpus.overlap == {"validation": 0, "test": 0}
    assert not shared(rows(corpus), lambda row: row[0].split()[1])
    assert Counter(label for _, label in rows(corpus)["test"]) == {"a": 10, "b": 10}


def test_the_translations_of_one_source_stay_together_or_are_counted(save, stage_file, rows):
    path = save("a.tsv", "".join(f"Number {n}.\tZahl {n}, Form {form}.\n" for form in range(6) for n in range(100)))
    assert not shared(rows(stage_file(path, "translation")), lambda row: row[0])
    leaky = stage_file(path, "translation", "data.overlap=ignore")
    trained = {source for source, _ in rows(leaky)["train"]}
    assert leaky.overlap["test"] == sum(source in trained for source, _ in rows(leaky)["test"]) > 50


@pytest.mark.parametrize("greeting", [(), ("Hello", "How can I help?")])
def test_no_held_out_reply_stands_in_a_training_input(greeting, save, stage_file, rows):
    path = save("a.jsonl", lines(chat(number, greeting) for number in range(60)))
    corpus = stage_file(path, "qa")
    inputs = "".join(source for source, _ in rows(corpus)["train"])
    replies = [reply for _, reply in rows(corpus)["test"] if reply not in greeting]
    assert len(replies) >= 12 and not any(reply in inputs for reply in replies) and corpus.rows["train"] > 130
    leaky = stage_file(path, "qa", "data.overlap=ignore")
    inputs = "".join(source for source, _ in rows(leaky)["train"])
    assert leaky.overlap["test"] == sum(reply in inputs for _, reply in rows(leaky)["test"]) > 5


@pytest.mark.parametrize("keys", [(), ("data.source=question+context",)])
@pytest.mark.parametrize("asks", ["question", "instruction"])
def test_the_questions_on_one_passage_stay_together(asks, keys, save, stage_file, rows):
    records = [
        {"context": f"This is the passage number {n}.", asks: f"What is {n}-{part}?", "answer": f"{n}"}
        for n in range(50)
        for part in range(4)
    ]
    corpus = stage_file(save("a.jsonl", lines(records)), "qa", *(key.replace("question", asks) for key in keys))
    assert list(corpus.rows.values()) == [160, 20, 20] and not shared(rows(corpus), lambda row: row[1])


def test_a_file_without_repeats_keeps_the_splits_of_format_1(save, stage_file):
    path = save("a.csv", "text,label\n" + "".join(f"Text {number}.,{'abb'[number % 3]}\n" for number in range(333)))
    assert stage_file(path, "classification").fingerprints == {
        "train": "d90978361cf6e51c",
        "validation": "349e23f402d97884",
        "test": "2d6ee613990aff11",
    }


def test_a_very_common_input_is_not_held_out(save, stage_file, rows):
    records = [{"text": f"Text {n}." if n % 3 else "Thanks!", "label": "ab"[n % 2]} for n in range(300)]
    splits = rows(stage_file(save("a.jsonl", lines(records)), "classification"))
    assert [len(splits[split]) for split in SPLITS] == [240, 30, 30] and not shared(splits, lambda row: row[0])


def test_supplied_splits_lose_the_training_rows_that_repeat_a_held_out_input(save, stage_file, rows):
    for split, numbers in (("train", range(50)), ("dev", range(48, 60)), ("test", (0, 1, 2, 70))):
        folder = save(f"set/{split}.tsv", "".join(f"Number {n}.\tZahl {n} {split}.\n" for n in numbers)).parent
    corpus = stage_file(folder, "translation")
    assert [source for source, _ in rows(corpus)["train"]] == [f"Number {n}." for n in range(3, 48)]
    assert (corpus.left_out, corpus.subset, corpus.overlap) == (5, False, {"validation": 0, "test": 0})
    assert any("Left out 5 training rows" in note for note in corpus.notes)
    kept = stage_file(folder, "translation", "data.overlap=keep")
    assert (kept.rows["train"], kept.overlap) == (50, {"validation": 2, "test": 3})
    assert kept.fingerprints["test"] == corpus.fingerprints["test"]


def test_a_test_file_with_one_label_for_many_rows_is_refused(save, stage_file):
    save("set/train.jsonl", lines({"text": f"Text {n}.", "label": n % 2} for n in range(60)))
    test = save("set/test.jsonl", lines({"text": f"Other {n}.", "label": 0} for n in range(30)))
    with pytest.raises(UserError, match="placeholder"):
        stage_file(test.parent, "classification")


def test_inputs_that_are_equal_once_they_are_cut_are_left_out_of_training(save, configure):
    texts = [f"w{n // 2} x y z{n}" for n in range(200)]
    keys = ["data=file", "task=qa", "data.tokenizer=word", "data.max_length=3"]
    keys.append(f"data.path={save('a.jsonl', lines({'question': text, 'answer': text} for text in texts))}")

    def beginnings(*more):
        config = configure(*keys, *more)
        tokenizer, splits = load_tokens(stage_corpus(config), config)
        train = splits["train"]
        for rows in (train.source, train.target):
            assert rows.take(np.arange(len(train.texts))) == tokenizer.encode(train.texts["source"].to_pylist())
        words = {name: [text.split()[0] for text in splits[name].texts["source"].to_pylist()] for name in SPLITS}
        return words, splits["test"].overlap

    kept, count = beginnings("data.overlap=keep")
    assert count == sum(word in kept["train"] for word in kept["test"]) > 10
    words, count = beginnings()
    assert (words["test"], count) == (kept["test"], 0)
    assert words["train"] == [word for word in kept["train"] if word not in kept["test"] + kept["validation"]]


def test_a_copy_of_the_held_out_text_is_left_out_and_short_lines_stay(save, stage_file, rows):
    text = "".join(f"ROMEO:\nThis is line {number}.\n\n" for number in range(200))
    splits = rows(stage_file(save("twice.txt", text * 2), "lm"))
    assert shared(splits, lambda row: row[0]) in (["ROMEO:\n", "\n"], ["\n", "ROMEO:\n"])
    assert stage_file(save("once.txt", text), "lm").left_out == 0


@pytest.mark.parametrize(("task", "row"), [("translation", "One.\tEins.\n"), ("lm", "a long line " * 9 + "\n")])
def test_data_that_is_all_repeats_is_refused(task, row, save, stage_file):
    with pytest.raises(UserError, match=r"data\.overlap=keep"):
        stage_file(save("a.txt", row * 200), task)


@pytest.fixture
def generator(tmp_path, save):
    def generator(body):
        path = save(
            "mine.py", f"import attnlab, os\n@attnlab.register('data', 'mine')\ndef mine(split, config):\n {body}\n"
        )
        return compose_run([f"plugins={path}", "data=mine", "task=lm", f"output_dir={tmp_path / 'outputs'}"])

    yield generator
    compose_run([])


def test_a_generator_is_asked_again_whatever_it_reads(generator, monkeypatch, rows):
    config = generator("return [f'{os.environ[\"WORD\"]} {split} {n}' for n in range(9)]")
    for word in ("old", "new"):
        monkeypatch.setenv("WORD", word)
        assert rows(stage_corpus(config))["train"][0] == (f"{word} train 0\n",)


@pytest.mark.parametrize(
    ("body", "wanted"),
    [("return 5", "must yield"), ("return 'text'", "must yield"), ("while True: yield 'x' * 5000", "end sooner")],
)
def test_a_generator_that_cannot_work_is_refused(body, wanted, generator, monkeypatch):
    monkeypatch.setattr("attnlab.data.sources.generated.MOST_CHARACTERS", 10**6)
    with pytest.raises(UserError, match=wanted):
        stage_corpus(generator(body))
