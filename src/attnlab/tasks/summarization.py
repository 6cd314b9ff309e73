"""Summarisation, scored by ROUGE."""

from attnlab.tasks.base import Evaluation
from attnlab.tasks.overlap import mean_scores, rouge
from attnlab.tasks.seq2seq import SequenceToSequence


class Summarization(SequenceToSequence):
    def score(self, evaluation: Evaluation) -> None:
        evaluation.metrics |= mean_scores(list(map(rouge, evaluation.predictions, evaluation.references)))
