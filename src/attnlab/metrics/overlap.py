"""Scores that count the words two texts share: ROUGE (Lin 2004), and SQuAD's exact match and token F1."""

import operator
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence

import regex

from attnlab.data.writing import WORD
from attnlab.registry import register


def words(text: str) -> list[str]:
    return WORD.findall(unicodedata.normalize("NFC", text).lower())


def f1(shared: int, predicted: int, wanted: int) -> float:
    return 2 * shared / (predicted + wanted) if shared else 0.0


def ngram_f1(prediction: Sequence[str], reference: Sequence[str], n: int = 1) -> float:
    ours, theirs = (
        Counter(tuple(text[i : i + n]) for i in range(len(text) - n + 1)) for text in (prediction, reference)
    )
    return f1((ours & theirs).total(), ours.total(), theirs.total())


def subsequence_f1(prediction: Sequence[str], reference: Sequence[str]) -> float:
    if prediction == reference:  # as when the ceiling is measured
        return f1(len(reference), len(prediction), len(reference))
    longest = [0] * (len(reference) + 1)  # common to the prediction so far and each prefix of the reference
    for word in prediction:
        before = longest.copy()
        for index, wanted in enumerate(reference):
            longest[index + 1] = before[index] + 1 if word == wanted else max(before[index + 1], longest[index])
    return f1(longest[-1], len(prediction), len(reference))


@register("metric", "rouge_1", better="higher")
def rouge_1(predictions: list[str], references: list[str]) -> float:
    """Each ROUGE is an F1 from 0 to 100, without stemming."""
    return _mean(lambda ours, theirs: 100 * ngram_f1(ours, theirs, 1), words, predictions, references)


@register("metric", "rouge_2", better="higher")
def rouge_2(predictions: list[str], references: list[str]) -> float:
    return _mean(lambda ours, theirs: 100 * ngram_f1(ours, theirs, 2), words, predictions, references)


@register("metric", "rouge_l", better="higher")
def rouge_l(predictions: list[str], references: list[str]) -> float:
    """It takes each text as one sequence."""
    return _mean(lambda ours, theirs: 100 * subsequence_f1(ours, theirs), words, predictions, references)


@register("metric", "exact_match", better="higher")
def exact_match(predictions: list[str], references: list[str]) -> float:
    return _mean(operator.eq, _answer_words, predictions, references)


@register("metric", "token_f1", better="higher")
def token_f1(predictions: list[str], references: list[str]) -> float:
    return _mean(
        lambda ours, theirs: ngram_f1(ours, theirs) if theirs else not ours, _answer_words, predictions, references
    )


def _mean(
    score: Callable[..., float], split: Callable[[str], list[str]], predictions: list[str], references: list[str]
) -> float:
    pairs = zip(predictions, references, strict=True)
    return sum(float(score(split(ours), split(theirs))) for ours, theirs in pairs) / len(references)


def _answer_words(text: str) -> list[str]:
    """Without case, punctuation and English articles, unless they are all there is, as in "A" or "+"."""
    found = words(regex.sub(r"\p{P}", "", text))
    return [word for word in found if word not in ("a", "an", "the")] or found or text.split()
