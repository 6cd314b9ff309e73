"""A model that writes exactly the reference gets the top score, or the user is told why not."""

import random
from dataclasses import replace

import pytest
import sacrebleu
import torch

from attnlab.config.schema import DecodeConfig
from attnlab.data.corpus import stage_corpus
from attnlab.data.writing import is_chinese
from attnlab.runs.composer import compose_run
from attnlab.tasks.base import Evaluation
from attnlab.tasks.ceiling import ceiling
from attnlab.tasks.classification import confusion
from attnlab.tasks.limits import Limits
from attnlab.tasks.translation import score_translations
from attnlab.training.setup import initial_model, prepare_task
from tiny import write_rows


@pytest.fixture
def prepared(here):
    def prepared(pairs, *overrides, task="translation"):
        path = write_rows(here / "pairs.jsonl", [{"source": source, "target": target} for source, target in pairs])
        config = compose_run(
            ["data=file", "data.overlap=ignore", f"data.path={path}", f"task={task}", "model.d_model=16", *overrides]
        )
        task, splits = prepare_task(config, stage_corpus(config))
        return task, splits["validation"]

    return prepared


def hindi_pairs():
    """At a small vocabulary, the Hindi side has several times as many tokens."""
    draw = random.Random(0)
    words = ["".join(draw.choices("कखगचजटतदनपबमरलसह", k=2)) + draw.choice("ािीुेो") for _ in range(300)]
    lengths = (draw.randint(5, 20) for _ in range(100))
    return [(" ".join(["the"] * length), " ".join(draw.choices(words, k=length))) for length in lengths]


def test_the_output_limit_follows_the_training_data(prepared):
    task, split = prepared(hindi_pairs(), "data.vocab_size=290")
    assert max(split.target.lengths - 2 * split.source.lengths) > 10
    assert ceiling(task, split, DecodeConfig()).scores == pytest.approx({"bleu": 100, "chrf": 100})
    task.limits = Limits()  # as in a run that recorded none
    perfect = ceiling(task, split, DecodeConfig())
    assert perfect.scores["bleu"] < 90 and task.longest_reference >= max(split.target.lengths)
    assert f" to {task.longest_reference + 1}" in perfect.warning


def test_words_keep_their_spacing(prepared):
    task, split = prepared([("She said.", "Sie sagte: „Wir fahren z.B. 30 km/h.“")] * 20, "data.tokenizer=word")
    perfect = ceiling(task, split, DecodeConfig())
    assert (perfect.scores, perfect.warning) == (pytest.approx({"bleu": 100, "chrf": 100}), None)


@pytest.mark.parametrize(
    ("target", "overrides", "task", "cause"),
    [
        ("Das ist die Nummer n{}.", ["data.tokenizer=word"], "translation", "outside the vocabulary"),
        ("Es sind 5 Äpfel hier.", ["data.tokenizer=word", "data.word_pattern='[a-z]+'"], "translation", "tokenizer"),
        ("Ja", [], "translation", "very short"),
        ("私は猫が好きです", ["data.target_language=de"], "translation", "data.target_language"),
        ("one two three four", ["data.max_target_length=2"], "summarization", "cuts 2 of 2 references"),
        ("one two three four", ["decode.max_new_tokens=2"], "qa", "token_f1 0.666 of 1"),
    ],
)
def test_each_cause_is_named(target, overrides, task, cause, prepared):
    task, split = prepared([(f"Number {n}.", target.format(n)) for n in range(20)], *overrides, task=task)
    assert cause in ceiling(task, split, task.config.decode).warning


UNSPACED = {
    "zh": "我用 Python 3.11 和 PyTorch 写了 Transformer encoder 模型",
    "ja": "私は Python と PyTorch で Transformer を書きました",
    "th": "ฉันชอบกินข้าวผัดมาก",
    "lo": "ຂ້ອຍມັກກິນເຂົ້າໜຽວ",
    "km": "ខ្ញុំចូលចិត្តញ៉ាំបាយ",
    "my": "ကျွန်တော်ထမင်းစားတယ်",
    "bo": "ང་ཁ་ལག་ཟ་གི་ཡོད།",
}


@pytest.mark.parametrize("language", UNSPACED)
def test_bleu_suits_scripts_without_spaces(language):
    references, tokenizer = [UNSPACED[language]], "zh" if language == "zh" else "char"
    expected = sacrebleu.corpus_bleu([references[0][:-2]], [references], tokenize=tokenizer).score
    for typed in ("zh" if is_chinese(references[0]) else None, language, f"{language.upper()}-xx"):
        evaluation = Evaluation({}, [references[0][:-2]], references)
        score_translations(evaluation, typed, lowercase=False)
        assert evaluation.metrics["bleu"] == expected > 50


@pytest.mark.parametrize(
    ("typed", "text", "tokenizer"),
    [
        ("de", UNSPACED["th"], "13a"),
        ("ja", "漢字文章", "char"),
        ("zho_Hans", "plain words", "zh"),
        (None, "나는 고양이를 좋아해요", "13a"),
        (None, "The word 猫 means cat in two languages.", "13a"),
    ],
)
def test_a_typed_language_wins_and_spaced_scripts_keep_13a(typed, text, tokenizer):
    evaluation = Evaluation({}, [text], [text])
    score_translations(evaluation, typed, lowercase=False)
    assert f"tok:{tokenizer}|" in evaluation.signatures["bleu"]


def test_the_best_of_several_answers_counts(prepared):
    task, split = prepared([(f"Capital {n}?", ["the city of Paris", "Paris"]) for n in range(20)], task="qa")
    task.outputs = lambda *_: ["Paris", "Paris France"]
    task.scored_logits = lambda *_: [(torch.zeros(1, 9), torch.tensor([8]))]
    metrics = task.evaluate(None, split, DecodeConfig()).metrics
    assert (metrics["exact_match"], metrics["token_f1"]) == pytest.approx((1 / 2, (1 + 2 / 3) / 2))


def test_bleu_takes_several_references():
    predictions, first = ["a b c d e", "f g h i j"], ["a b c x y", "f g h i k"]
    evaluation = Evaluation({}, predictions, first, other_references=[["z b c d e"], []])
    score_translations(evaluation, None, lowercase=False)
    assert evaluation.metrics["bleu"] == sacrebleu.corpus_bleu(predictions, [first, ["z b c d e", None]]).score


@pytest.mark.parametrize(("task", "beam"), [("translation", 1), ("translation", 2), ("qa", 1)])
def test_a_model_that_never_ends_stops_at_the_limit(task, beam, prepared, monkeypatch):
    monkeypatch.setattr("attnlab.tasks.answering.MOST_NEW_TOKENS", 30)
    task, split = prepared([("a", "b")] * 20, "data.tokenizer=char", "data.max_target_length=4", task=task)
    model = initial_model(task).eval()
    monkeypatch.setattr(type(task), "banned", list(range(6)))  # with [END]
    decode = DecodeConfig(beam=beam, max_new_tokens=10_000_000)
    with torch.inference_mode():
        evaluation = task.evaluate(model, split, decode)
    assert (list(map(len, evaluation.predictions)), evaluation.details["cut_outputs"]) == ([30, 30], 2)
    assert "stop at 30 tokens" in task.limit_notice(decode) and not task.limit_notice(
        replace(decode, max_new_tokens=30)
    )


def test_a_large_confusion_matrix_keeps_only_its_filled_cells():
    assert confusion([0, 0, 1], [1, 1, 1], 2) == {"confusion": [[0, 2], [0, 1]]}
    assert confusion([0, 0, 4999], [1, 1, 7], 5000) == {"confusion_cells": [[0, 1, 2], [4999, 7, 1]]}
