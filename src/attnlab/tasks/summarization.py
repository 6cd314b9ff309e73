"""Summarisation, scored by ROUGE."""

from attnlab.registry import register
from attnlab.tasks.seq2seq import SequenceToSequence


@register("task", "summarization")
class Summarization(SequenceToSequence):
    columns = ("source src input article text 正文", "target tgt output summary highlights abstract 摘要")
    metrics = {
        "rouge_l": "higher",
        "rouge_1": "higher",
        "rouge_2": "higher",
        "accuracy": "higher",
        "perplexity": "lower",
    }
    keys = ("decode.beam", "decode.temperature", "data.bpe_dropout")
    corpus = "gigaword"
