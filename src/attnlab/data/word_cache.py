"""Encoding a corpus with our BPE several times faster: each different word is encoded only once."""

import re
from collections.abc import Callable, Sequence
from itertools import chain

# A word with the spaces before it. No token of our BPE reaches over the end of one.
# Python counts the characters 1c to 1f as spaces, and `tokenizers` does not.
WORD = re.compile(r"\s*[\S\x1c-\x1f]+|\s+")
MOST_CHARACTERS = 1_000_000  # of the words that are kept


class WordCache:
    """Gives the same ids as `encode`."""

    def __init__(self, encode: Callable[[Sequence[str]], list[list[int]]]) -> None:
        self.encode = encode
        self.ids: dict[str, list[int]] = {}
        self.characters = 0

    def __call__(self, texts: Sequence[str]) -> list[list[int]]:
        if self.characters > MOST_CHARACTERS:
            self.ids.clear()
            self.characters = 0
        rows = [WORD.findall(text) for text in texts]
        new = list(set(chain.from_iterable(rows)).difference(self.ids))
        self.ids.update(zip(new, self.encode(new), strict=True))
        self.characters += sum(map(len, new))
        return [list(chain.from_iterable(map(self.ids.__getitem__, words))) for words in rows]
