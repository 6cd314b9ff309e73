"""Scores that count the words two texts share: ROUGE (Lin 2004), and SQuAD's exact match and token F1."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

import regex

# Scripts that are written without spaces count by the character.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
WORD = regex.compile(rf"[{UNSPACED}]|[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]+", regex.VERSION1)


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
    longest = [0] * (len(reference) + 1)  # common to the prediction so far and each prefix of the reference
    for word in prediction:
        before = longest.copy()
        for index, wanted in enumerate(reference):
            longest[index + 1] = before[index] + 1 if word == wanted else max(before[index + 1], longest[index])
    return f1(longest[-1], len(prediction), len(reference))


def rouge(prediction: str, reference: str) -> dict[str, float]:
    """F1 from 0 to 100, without stemming. ROUGE-L takes each text as one sequence."""
    ours, theirs = words(prediction), words(reference)
    return {
        "rouge_1": 100 * ngram_f1(ours, theirs, 1),
        "rouge_2": 100 * ngram_f1(ours, theirs, 2),
        "rouge_l": 100 * subsequence_f1(ours, theirs),
    }


def answer_scores(prediction: str, reference: str) -> dict[str, float]:
    ours, theirs = _answer_words(prediction), _answer_words(reference)
    return {"exact_match": float(ours == theirs), "token_f1": ngram_f1(ours, theirs) if theirs else float(not ours)}


def mean_scores(scores: list[dict[str, float]]) -> dict[str, float]:
    return {name: sum(each[name] for each in scores) / len(scores) for name in scores[0]}


def _answer_words(text: str) -> list[str]:
    """Without case, punctuation and English articles, unless they are all there is, as in "A" or "+"."""
    found = words(regex.sub(r"\p{P}", "", text))
    return [word for word in found if word not in ("a", "an", "the")] or found or text.split()
