"""BLEU on lower-cased, Moses-tokenised text, which is what papers on Multi30k report."""

from functools import cache
from importlib.metadata import version
from typing import Any

from sacrebleu.metrics import BLEU


def moses_tokenized(text: str, language: str) -> str:
    """The three steps that made Multi30k's lc.norm.tok files: lower case, plain punctuation, tokens."""
    normalizer, tokenizer = _moses(language)
    return str(tokenizer.tokenize(normalizer.normalize(text.lower()), return_str=True))


def tokenized_bleu(predictions: list[str], references: list[Any], language: str) -> tuple[float, str]:
    """The score and its signature. `references` has one list for each set of references, as in sacreBLEU."""
    bleu = BLEU(lowercase=True, tokenize="none", smooth_method="none", force=True)  # as multi-bleu.perl counts
    ours = [moses_tokenized(text, language) for text in predictions]
    theirs = [[text and moses_tokenized(text, language) for text in texts] for texts in references]
    score = bleu.corpus_score(ours, theirs).score
    return score, f"{bleu.get_signature()}|moses:{language}|sacremoses:{version('sacremoses')}"


@cache
def _moses(language: str) -> tuple[Any, Any]:
    from sacremoses import MosesPunctNormalizer, MosesTokenizer  # here, because it is slow to import

    return MosesPunctNormalizer(language), MosesTokenizer(language)
