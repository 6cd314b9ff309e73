"""Translation, scored by sacreBLEU on plain text."""

import regex
from sacrebleu.metrics import BLEU, CHRF

from attnlab.tasks.base import Evaluation
from attnlab.tasks.overlap import UNSPACED
from attnlab.tasks.seq2seq import SequenceToSequence


class Translation(SequenceToSequence):
    def output_limit(self, source_length: int) -> int:
        # One Chinese character can take six letters of English.
        return (6 if self.config.data.tokenizer == "char" else 2) * source_length + 10

    def score(self, evaluation: Evaluation) -> None:
        score_translations(evaluation, self.target_language, self.tokenizer.lowercases)


def score_translations(evaluation: Evaluation, language: str | None, lowercase: bool) -> None:
    text = "".join(evaluation.references)
    has_no_spaces = len(regex.findall(f"[{UNSPACED}]", text)) > len(text) / 2  # Japanese, Thai
    tokenize = "zh" if (language or "").lower().startswith("zh") else "char" if has_no_spaces else "13a"
    metrics = {
        "bleu": BLEU(lowercase=lowercase, tokenize=tokenize, force=True),  # force: no warning on tokenised corpora
        "bleu_lowercase": BLEU(lowercase=True, tokenize=tokenize, force=True),
        "chrf": CHRF(lowercase=lowercase),
    }
    for name, metric in metrics.items():
        evaluation.metrics[name] = metric.corpus_score(evaluation.predictions, [evaluation.references]).score
        evaluation.signatures[name] = str(metric.get_signature())
