"""What a predictor that ignores its input scores. A model that does no better has learnt nothing."""

import math
from collections import Counter

import numpy as np

from attnlab.data.tokens import Split
from attnlab.metrics.overlap import f1, words

TYPICAL_AMONG = 50  # training targets


def unigram_loss(trained: np.ndarray, wanted: np.ndarray) -> float:
    """The summed loss of guessing by frequency. Both count each token or class. Unseen ones need the added 1."""
    probabilities = (trained + 1) / (trained + 1).sum()
    return float(-wanted @ np.log(probabilities))


def unigram_scores(trained: np.ndarray, wanted: np.ndarray, unknown: int = -1) -> dict[str, float]:
    """The accuracy is that of always choosing the commonest target, apart from the token `unknown`."""
    total = int(wanted.sum())
    loss = unigram_loss(trained, wanted) / total
    commonest = int(wanted[np.arange(len(wanted)) != unknown].max())
    return {"loss": loss, "perplexity": math.exp(loss), "accuracy": commonest / total}


def fixed_outputs(train: Split, references: list[str]) -> list[str]:
    """Texts to give for every input: a typical training target, and the commonest reference if one repeats."""
    rows = np.unique(np.linspace(0, len(train.texts) - 1, TYPICAL_AMONG, dtype=int))
    targets = [train.texts["target"][row].as_py() for row in rows.tolist()]
    outputs = [most_typical(targets)]
    commonest, count = Counter(references).most_common(1)[0]
    if count > 1 and commonest not in outputs:
        outputs.append(commonest)
    return outputs


def most_typical(texts: list[str]) -> str:
    """The text that shares most words with the others."""
    bags = {text: Counter(words(text)) for text in texts}

    def shared(text: str) -> float:
        ours = bags[text]
        return sum(f1((ours & bags[other]).total(), ours.total(), bags[other].total()) for other in texts)

    return max(bags, key=shared)
