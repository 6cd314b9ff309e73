"""What a test must know about a metric: its direction, its margin, and how far luck can move it."""

import math
from dataclasses import dataclass

ACROSS_VOCABULARIES = "bits_per_byte"  # judges language models whose tokens differ
MARGINS = {
    **dict.fromkeys(("bleu", "bleu_lowercase", "tokenized_bleu", "chrf", "rouge_1", "rouge_2", "rouge_l"), 1.0),
    **dict.fromkeys(("accuracy", "macro_f1", "token_f1", "exact_match", "strict_match"), 0.01),
    **dict.fromkeys(("loss", "perplexity"), 0.02),
    ACROSS_VOCABULARIES: 0.01,
}
SHARES = ("accuracy", "macro_f1", "token_f1", "exact_match", "strict_match")  # means of values between 0 and 1
Z = 1.96


@dataclass(frozen=True)
class Scale:
    lower_is_better: bool = False
    margin: float | None = None  # the smallest difference that matters
    is_relative: bool = False  # tested on a log scale, so that differences and the margin are shares

    def is_gain(self, difference: float) -> bool:
        return difference < 0 if self.lower_is_better else difference > 0

    def for_test(self, score: float) -> float:
        return math.log(score) if self.is_relative else score

    @property
    def margin_for_test(self) -> float | None:
        return math.log1p(self.margin) if self.margin and self.is_relative else self.margin


def scale_of(metric: str, direction: str, margin: float | None = None) -> Scale:
    """`direction` is `higher` or `lower`. Without a margin, the metric's own is used."""
    name = metric.partition("_at_")[0]
    return Scale(direction == "lower", margin or MARGINS.get(name), is_relative=name == "perplexity")


def chance(metric: str, direction: str, trivial: float, examples: int | None) -> float:
    """The score that a model must beat to have learnt something: the trivial predictor's, plus the noise.

    For a share of `examples` separate test examples, that is the upper end of Wilson's 95% interval. Other metrics
    have no such formula, so their default margin stands for the noise.
    """
    if examples and metric.partition("_at_")[0] in SHARES:
        spread = Z * math.sqrt(max(trivial * (1 - trivial), 0) / examples + (Z / (2 * examples)) ** 2)
        return (trivial + Z**2 / (2 * examples) + spread) / (1 + Z**2 / examples)
    scale = scale_of(metric, direction)
    noise = scale.margin or 0.0
    if scale.is_relative:
        return trivial / (1 + noise)
    return trivial - noise if scale.lower_is_better else trivial + noise
