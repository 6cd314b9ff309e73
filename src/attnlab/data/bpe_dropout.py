"""BPE-dropout (Provilkov et al. 2020): merges are skipped at random, so a word is cut in many ways during training.

The `tokenizers` library has it too, but takes no seed, so its runs could be neither repeated nor resumed exactly.
"""

import json
from collections.abc import Sequence
from itertools import chain

import numpy as np
import tokenizers

NO_MERGE = np.iinfo(np.int64).max


class BpeDropout:
    def __init__(self, saved_tokenizer: str, rate: float) -> None:
        self.rate, self.inner = rate, tokenizers.Tokenizer.from_str(saved_tokenizer)
        model = json.loads(self.inner.to_str())["model"]
        ids, self.size = model["vocab"], self.inner.get_vocab_size()
        # Byte-level BPE writes each byte as one character, all of them below 512.
        self.byte_ids = np.array([ids.get(chr(code), -1) for code in range(512)])
        pairs = np.array([ids[left] * self.size + ids[right] for left, right in model["merges"]] + [NO_MERGE])
        self.ranks = pairs.argsort()
        self.pairs = pairs[self.ranks]  # sorted, to be searched
        self.merged = np.array([ids[left + right] for left, right in model["merges"]], dtype=np.int64)  # by rank

    def encode(self, texts: Sequence[str], random: np.random.Generator) -> list[list[int]]:
        if self.inner.normalizer is not None:
            texts = [self.inner.normalizer.normalize_str(text) for text in texts]
        rows = [[word for word, _ in self.inner.pre_tokenizer.pre_tokenize_str(text)] for text in texts]
        words = list(chain.from_iterable(rows))
        ids = self.byte_ids[np.frombuffer("".join(words).encode("utf-32-le"), np.uint32)]
        word_of = np.repeat(np.arange(len(words)), np.fromiter(map(len, words), np.int64))
        kept = self._merge(ids, word_of, random)
        ends = np.searchsorted(word_of[kept], np.cumsum([len(row) for row in rows]))
        return [row.tolist() for row in np.split(ids[kept], ends)[:-1]]

    def _merge(self, ids: np.ndarray, word_of: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """The paper's Algorithm 1, for all words at once. It changes `ids`, and returns a mask of those that remain.

        In each round, a word drops each of its possible merges with probability `rate`, and makes the best of the
        others. A word that has none left is finished.
        """
        kept, active = np.ones(len(ids), dtype=bool), np.arange(len(ids))
        while len(active):
            tokens, is_first = ids[active], np.diff(word_of[active], prepend=-1) > 0
            pairs = tokens * self.size + np.roll(tokens, -1)
            found = np.searchsorted(self.pairs, pairs)
            is_possible = (self.pairs[found] == pairs) & ~np.roll(is_first, -1)
            is_possible &= random.random(len(active)) >= self.rate
            # The lowest rank wins, and among equal ranks the leftmost pair.
            priority = np.where(is_possible, self.ranks[found] * len(active) + np.arange(len(active)), NO_MERGE)
            best = np.minimum.reduceat(priority, np.flatnonzero(is_first))
            rank, left = np.divmod(best[best < NO_MERGE], len(active))
            ids[active[left]], kept[active[left + 1]] = self.merged[rank], False
            active = active[kept[active] & (best < NO_MERGE)[is_first.cumsum() - 1]]
        return kept
