"""Translation, scored by sacreBLEU on plain text."""

import math
from itertools import zip_longest

from attnlab.data.writing import bleu_tokenizer
from attnlab.metrics.bleu import scorers
from attnlab.metrics.tokenized_bleu import tokenized_bleu
from attnlab.registry import register
from attnlab.tasks.base import Evaluation
from attnlab.tasks.limits import SPARE_TOKENS
from attnlab.tasks.seq2seq import SequenceToSequence


@register("task", "translation")
class Translation(SequenceToSequence):
    columns = ("source src input 原文", "target tgt trg output translation reference 译文")
    metrics = {"bleu": "higher", "chrf": "higher", "accuracy": "higher", "perplexity": "lower"}
    other_metrics = {"bleu_lowercase": "higher", "tokenized_bleu": "higher"}
    keys = ("decode.beam", "decode.temperature", "data.target_language", "data.bpe_dropout")
    corpus = "grammar"

    def output_limit(self, source_length: int) -> int:
        # One Chinese character can take six letters of English.
        usual = 6 if self.config.data.tokenizer == "char" else 2
        return math.ceil(max(usual, self.limits.length_ratio or 0) * source_length) + SPARE_TOKENS

    def score(self, evaluation: Evaluation) -> None:
        score_translations(evaluation, self.target_language, self.tokenizer.lowercases)
        language = self.moses_language
        if self.tokenizer.lowercases and language:
            references = list(zip_longest(*evaluation.all_references()))
            score, signature = tokenized_bleu(evaluation.predictions, references, language)
            evaluation.metrics["tokenized_bleu"], evaluation.signatures["tokenized_bleu"] = score, signature

    @property
    def moses_language(self) -> str | None:
        """Moses has rules for each language, so it needs a known one, and one that puts spaces between words."""
        target = self.config.data.target
        language = self.target_language or (str(target) if target in self.config.corpus.languages else None)
        return language.strip().lower() if language and bleu_tokenizer(language, []) == "13a" else None


def score_translations(evaluation: Evaluation, language: str | None, lowercase: bool) -> None:
    references = list(zip_longest(*evaluation.all_references()))  # None where an example has fewer
    for name, metric in scorers(evaluation.references, language, lowercase).items():
        evaluation.metrics[name] = metric.corpus_score(evaluation.predictions, references).score
        evaluation.signatures[name] = str(metric.get_signature())
