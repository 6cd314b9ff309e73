"""What a run records beside its scores: a trivial predictor's scores, the limits, and whether a ceiling binds."""

import json
import math
import random
from collections import Counter

import pytest
import sacrebleu
import torch
from sklearn.dummy import DummyClassifier
from sklearn.metrics import log_loss

import attnlab
from attnlab.data.corpus import stage_corpus
from attnlab.errors import UserError
from attnlab.runs.composer import compose_run
from attnlab.tasks.base import Evaluation
from attnlab.tasks.ceiling import Ceiling, ceiling
from attnlab.tasks.limits import Limits
from attnlab.tasks.trivial import most_typical
from attnlab.tasks.yardsticks import yardsticks
from attnlab.training.distributed import ProcessGroup
from attnlab.training.interrupts import Interrupts
from attnlab.training.setup import build_trainer, prepare_task
from tiny import TINY, record, write_rows


def prepared(*overrides):
    config = compose_run(list(overrides))
    return prepare_task(config, stage_corpus(config))


def own_data(folder, pairs, task):
    path = write_rows(folder / "rows.jsonl", [{"source": source, "target": target} for source, target in pairs])
    return ["data=file", f"data.path={path}", f"task={task}", "data.source=source", "data.target=target"]


def trivial(task, splits):
    return task.trivial_scores(splits["train"], task.training_counts(splits["train"]), splits["test"])


def long_targets(words=200):
    draw = random.Random(0)
    return [(f"story {n}", " ".join(draw.choices("abcdefgh", k=words - n % 3))) for n in range(40)]


def test_a_classifier_is_held_against_the_prior(here):
    task, splits = prepared(*own_data(here, [(f"text {n}", "aaabbc"[n % 6]) for n in range(600)], "classification"))
    train, test = (splits[name].texts["target"].to_pylist() for name in ("train", "test"))
    prior = DummyClassifier(strategy="prior").fit(train, train)
    scores = trivial(task, splits)
    assert scores["accuracy"] == prior.score(test, test) == 0.5
    assert scores["loss"] == pytest.approx(log_loss(test, prior.predict_proba(test)), abs=1e-3)
    assert scores["macro_f1"] == pytest.approx(1 / 3)


def test_a_language_model_is_held_against_a_unigram_model(here):
    (here / "text.txt").write_text("".join(f"{'ab' * (n % 7)} {n}\n" for n in range(300)), encoding="utf-8")
    task, splits = prepared("data=file", "data.path=text.txt", "task=lm", "data.tokenizer=char", "data.max_length=16")
    train, test = ("".join(splits[name].texts["source"].to_pylist()) for name in ("train", "test"))
    counts, total = Counter(train), len(train) + task.tokenizer.size
    loss = -sum(math.log((counts[letter] + 1) / total) for letter in test) / len(test)
    measured = Evaluation({"loss": 2.0, "perplexity": 7.4, "bits_per_character": 2 / math.log(2), "loss_at_32": 2.1})
    expected = {
        "loss": loss,
        "perplexity": math.exp(loss),
        "bits_per_character": loss / math.log(2),
        "loss_at_32": loss,
    }
    assert yardsticks(task, splits, {"test": measured})["trivial"]["test"] == pytest.approx(expected)


@pytest.mark.slow
def test_generated_problems_are_held_against_chance(here):
    task, splits = prepared("data=copy", "data.length=4", "data.limit_train=5000", "data.eval_lengths=[6]")
    scores = trivial(task, splits)
    assert scores["loss"] == pytest.approx(4 / 5 * math.log(26), abs=0.01)  # four letters, and a certain [END]
    assert scores["accuracy"] == pytest.approx((4 / 26 + 1) / 5, abs=0.015)
    assert scores["accuracy_at_6"] == pytest.approx((6 / 26 + 1) / 7, abs=0.015)
    assert scores["strict_match"] == 1 / len(splits["test"].texts)


def test_answers_are_held_against_the_commonest(here):
    task, splits = prepared(*own_data(here, [(f"Is {n} odd?", "yes" if n % 4 else f"x{n}") for n in range(200)], "qa"))
    answers = splits["test"].texts["target"].to_pylist()
    assert trivial(task, splits)["exact_match"] == answers.count("yes") / len(answers) > 0.5


def test_translations_are_held_against_one_fixed_sentence(here):
    assert most_typical(["x y z", "a b c", "a b d", "a b", "a e"]) == "a b"
    pairs = [(f"n {n}", "the man is in the park" + f" near {n}" * (n > 0)) for n in range(40)]
    task, splits = prepared(*own_data(here, pairs, "translation"))
    output = most_typical(splits["train"].texts["target"].to_pylist())
    references = splits["test"].texts["target"].to_pylist()
    assert trivial(task, splits)["bleu"] == sacrebleu.corpus_bleu([output] * len(references), [references]).score > 30


@pytest.mark.parametrize("name", ["summarization", "qa", "translation"])
def test_long_targets_are_neither_cut_in_training_nor_in_search(name, here):
    task, splits = prepared(*own_data(here, long_targets(), name), "data.tokenizer=word")
    assert task.target_length == 220 and task.truncated(splits["train"], training=True) == 0
    assert ceiling(task, splits["test"], task.config.decode).warning is None


@pytest.mark.parametrize("typed", ["data.max_target_length=100", "decode.max_new_tokens=100"])
def test_a_typed_limit_holds_and_binds(typed, here):
    task, splits = prepared(*own_data(here, long_targets(), "summarization"), "data.tokenizer=word", typed)
    assert task.token_limit(2, task.config.decode) in (100, 101)
    found = yardsticks(task, splits, {"test": Evaluation({"loss": 1.0, "rouge_l": 5, "rouge_1": 5, "rouge_2": 5})})
    assert sorted(found["ceiling_binds"]) == ["rouge_1", "rouge_2", "rouge_l"] and "to 201" in found["ceiling_advice"]


def test_one_huge_target_does_not_set_the_limit(here):
    pairs = [(f"story {n}", "a b c " * (1000 if n == 5 else 1)) for n in range(200)]
    task, _ = prepared(*own_data(here, pairs, "summarization"), "data.tokenizer=word")
    assert task.target_length == task.max_length


@pytest.mark.parametrize(("perfect", "achieved", "binds"), [(90, 35, False), (90, 89, True), (99.9, 99.9, False)])
def test_a_ceiling_binds_only_a_model_that_is_near_it(perfect, achieved, binds):
    found = Ceiling({"bleu": perfect}, {"bleu": perfect}, {"bleu": 100}, ("bleu",))
    assert found.holds_down({"bleu": achieved}) == (["bleu"] if binds else [])


def test_a_record_without_limits_keeps_the_input_limit():
    assert Limits.recorded({}) == Limits.recorded({"target_length": "9", "length_ratio": -1.0}) == Limits()


def test_the_advised_length_suits_every_split(here):
    arguments = ["data=copy", "data.length=40", "data.limit_train=3", "data.limit_eval=3", "data.max_length=4"]
    with pytest.raises(UserError, match=r"Set data\.max_length=40,"):
        prepared(*arguments)


@pytest.mark.slow
def test_a_stored_run_keeps_its_limit(here):
    data = own_data(here, long_targets(20), "summarization")
    run = attnlab.train([*TINY, *data, "data.tokenizer=word", "data.max_length=8", "model.pe=learned"])
    stored = record(run.folder)
    assert (stored["data"]["target_length"], stored["data"]["ceiling_binds"]) == (22, [])
    assert stored["data"]["trivial"]["test"].keys() == stored["metrics"]["test"].keys()
    first = json.loads((run.folder / "test.first-inputs.json").read_text(encoding="utf-8"))[0]
    written = (run.folder / "test.predictions.txt").read_text(encoding="utf-8").split("\n")[0]
    assert attnlab.load(str(run.folder)).predict(first) == written


def test_predicting_the_unknown_token_is_never_right(here):
    task, splits = prepared(*own_data(here, [(f"q {n}", f"a{n}") for n in range(20)], "qa"), "data.tokenizer=word")
    targets = torch.tensor([task.tokenizer.unknown, task.tokenizer.end])
    task.scored_logits = lambda *_: [(torch.eye(task.tokenizer.size)[targets], targets)]
    metrics = task.evaluate(None, splits["test"], None).metrics
    assert (metrics["accuracy"], metrics["unknown_rate"]) == (0.5, 0.5)


def test_a_run_of_format_1_resumes_with_the_limit_that_it_began_with(here):
    config = compose_run([*TINY, *own_data(here, long_targets(20), "qa"), "data.max_length=8", "model.check=false"])
    arguments = config, stage_corpus(config), torch.device("cpu"), ProcessGroup(), Interrupts(), None
    assert build_trainer(*arguments, {"length_ratio": 9.0}).task.target_length == 8
