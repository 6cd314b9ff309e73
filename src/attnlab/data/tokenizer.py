"""Text <-> token ids: byte-level BPE, words or characters, all stored as one tokenizer.json."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import regex
import tokenizers
from tokenizers import decoders, models, normalizers, pre_tokenizers, trainers

from attnlab.config.data import Columns, DataConfig
from attnlab.data.token_labels import byte_token_labels
from attnlab.errors import UserError

SPECIALS = ("[PAD]", "[UNK]", "[BOS]", "[END]", "[SEP]", "[MASK]")
# For a supplied tokenizer that lacks them. No text has these names by chance.
ADDED = {"pad": "[attnlab:PAD]", "end": "[attnlab:END]", "mask": "[attnlab:MASK]"}
# What other tokenizers call each role, the best name first.
NAMES = {
    "pad": ("[PAD]", "<pad>", "<|pad|>", "<|padding|>", ADDED["pad"]),
    "bos": ("[BOS]", "<s>", "<bos>", "<|begin_of_text|>", "[CLS]"),
    "end": ("[END]", "<|endoftext|>", "</s>", "<eos>", "[EOS]", "<|end_of_text|>", "[SEP]", ADDED["end"]),
    "sep": ("[SEP]",),
    "mask": ("[MASK]", "<mask>", ADDED["mask"]),
}
# A Chinese character, a number, a word with its inner hyphens and apostrophes, or one sign.
WORD = r"<unk>|\p{Han}|\d+(?:[.,]\d+)+|[\w&&\P{Han}]+(?:[-'’][\w&&\P{Han}]+)*|[^\w\s]"
NO_SPACE = regex.compile(r" (?=[.,!?;:)\]\n])|(?<=[(\[\n]) |(?<=[\p{Han}，。！？、]) (?=[\p{Han}，。！？、])")

# Tokens of a word vocabulary, for the places where the text does not follow NO_SPACE, as in „z.B.“ or km/h.
JOIN, SPACE = "[NO SPACE]", "[A SPACE]"
# GPT-2's pattern, but a mark stays with its letter. Otherwise an Indic or Thai word would be cut at every vowel sign.
MARKS = "\\p{M}\u200c\u200d"  # with the joiners of Persian and Sinhala
BPE_WORD = rf"'s|'t|'re|'ve|'m|'ll|'d| ?\p{{L}}[\p{{L}}{MARKS}]*| ?\p{{N}}+| ?[^\s\p{{L}}\p{{N}}]+|\s+(?!\S)|\s+"
CONTROLS = {code: repr(chr(code))[1:-1] for code in (*range(32), *range(127, 160))}  # as escapes, such as \n
MARKED_LETTER = regex.compile(rf"[{MARKS}](?<=\p{{L}}.)")


class Tokenizer:
    def __init__(self, saved: str) -> None:
        self.saved = saved
        self._inner = tokenizers.Tokenizer.from_str(saved)
        self._inner.no_truncation()
        self._inner.no_padding()
        parts = json.loads(saved)
        model = parts["model"]
        self.size: int = max(self._inner.get_vocab().values()) + 1
        self.specials: dict[str, int] = {
            token.content: index for index, token in self._inner.get_added_tokens_decoder().items() if token.special
        }
        in_order = tuple(sorted(self.specials, key=self.specials.__getitem__))
        # A classifier's vocabulary has the first two only.
        self.is_ours = in_order in (SPECIALS, SPECIALS[:2]) and self.specials[in_order[-1]] == len(in_order) - 1
        self.is_ours &= model.get("type") in ("BPE", "WordLevel")
        # With our own, "[END]" in a user's text stays text. Another tokenizer's separator is one token, as it expects.
        self._inner.encode_special_tokens = self.is_ours
        self.has_subwords = model.get("type") != "WordLevel"
        self._is_byte_level = isinstance(self._inner.decoder, decoders.ByteLevel)
        normalizer = self._inner.normalizer
        self.lowercases = normalizer is not None and "A" not in normalizer.normalize_str("A")

        self.end = self._role("end", -1)
        self.bos = self._role("bos", self.end)  # GPT-2 has one special token for every role
        self.sep = self._role("sep", self.end)
        self.mask = self._role("mask", -1)
        self.has_padding = self._role("pad", -1) >= 0
        self.pad = self._role("pad", max(self.end, 0))  # any token can fill the end of a decoder's input
        unknown = model.get("unk_id", self._inner.token_to_id(model.get("unk_token") or "[UNK]"))
        self.unknown: int = -1 if unknown is None else unknown
        spacing = {name: self._inner.token_to_id(name) for name in (JOIN, SPACE)}
        self._spacing = {name: index for name, index in spacing.items() if index is not None}

    def _role(self, role: str, otherwise: int) -> int:
        return next((self.specials[name] for name in NAMES[role] if name in self.specials), otherwise)

    @property
    def never_written(self) -> set[int]:
        """The special tokens, but for [UNK] where it stands for rare words."""
        return set(self.specials.values()) - (set() if self.has_subwords else {self.unknown})

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        encodings = self._encodings(texts, with_offsets=bool(self._spacing))
        if self._spacing:
            rows = list(map(self._with_spacing, texts, encodings))
        else:
            rows = [encoding.ids for encoding in encodings]
        if self.has_subwords or not self.is_ours:
            return rows
        first_word = len(self.specials)  # a word pattern can match a special token's name
        return [[index if index >= first_word else self.unknown for index in row] for row in rows]

    def encode_lines(self, lines: Sequence[str]) -> list[list[int]]:
        """Lines that form one text. Another tokenizer may have tokens that span lines, such as two line breaks."""
        if self.is_ours or not lines:
            return self.encode(lines)
        (encoding,) = self._encodings(["".join(lines)], with_offsets=True)
        starts = np.maximum.accumulate([start for start, _ in encoding.offsets])
        ends = np.searchsorted(starts, np.cumsum([len(line) for line in lines[:-1]]))
        return [row.tolist() for row in np.split(np.array(encoding.ids, dtype=np.int64), ends)]

    def _encodings(self, texts: Sequence[str], with_offsets: bool) -> list[tokenizers.Encoding]:
        encode = self._inner.encode_batch if with_offsets else self._inner.encode_batch_fast
        try:
            return list(encode(texts, add_special_tokens=False))
        except Exception as error:  # the library raises nothing narrower
            if self.is_ours:
                raise
            raise UserError(
                f"The tokenizer cannot encode the text ({error}). Use a tokenizer that has a token for unknown text."
            ) from error

    def keeps(self, lines: Sequence[str]) -> bool:
        """Whether the text comes back whole from its tokens."""
        text = "".join(lines)
        written = self.decode([index for row in self.encode_lines(lines) for index in row])
        if self.is_ours:
            return written == text
        # Many tokenizers put a space before a text, and after each special token.
        for special in self.specials:
            written, text = (version.replace(f"{special} ", special) for version in (written, text))
        return written.removeprefix(" ") == text.removeprefix(" ")

    def _with_spacing(self, text: str, encoding: tokenizers.Encoding) -> list[int]:
        words = encoding.ids
        ids = words[:1]
        for word, spacing in zip(words[1:], _spacing(text, encoding.offsets), strict=True):
            ids += [self._spacing[spacing], word] if spacing else [word]
        return ids

    def decode(self, ids: Sequence[int]) -> str:
        if self._spacing:
            return _joined([str(self._inner.id_to_token(index)) for index in ids])
        text: str = self._inner.decode(ids, skip_special_tokens=False)
        return text if self._inner.decoder is not None else NO_SPACE.sub("", text)

    def pieces(self, ids: Sequence[int]) -> list[str]:
        """Each token as it is shown on an axis."""
        tokens = [str(self._inner.id_to_token(index)) for index in ids]
        labels = byte_token_labels(tokens) if self._is_byte_level else tokens
        return [label.translate(CONTROLS).strip() or "␣" for label in labels]


@lru_cache(maxsize=65_536)
def _usual_gap(left: str, right: str) -> str:
    """What stands between two words, given the last character of one and the first of the next."""
    return "" if NO_SPACE.search(f"{left} {right}") else " "


def _spacing(text: str, words: Sequence[tuple[int, int]]) -> Iterator[str | None]:
    """For each gap between the words, which are spans of the text, the token that it needs."""
    for (_, end), (start, _) in pairwise(words):
        is_spaced = start > end
        if is_spaced == bool(_usual_gap(text[end - 1], text[start])):
            yield None
        else:
            yield SPACE if is_spaced else JOIN


def _joined(tokens: Sequence[str]) -> str:
    text = ""
    gap = None
    for token in tokens:
        if token in (JOIN, SPACE):
            gap = " " if token == SPACE else ""
            continue
        if text:
            text += _usual_gap(text[-1], token[0]) if gap is None else gap
        text += token
        gap = None
    return text


class _Watched:
    """The batches of training text. Once they are read, `found` tells whether any text passed the test."""

    def __init__(self, batches: Iterable[Sequence[str]], test: Callable[[str], object]) -> None:
        self.batches = batches
        self.test = test
        self.found = False

    def __iter__(self) -> Iterator[Sequence[str]]:
        for batch in self.batches:
            self.found = self.found or any(map(self.test, batch))
            yield batch


def learn_tokenizer(texts: Iterable[Sequence[str]], config: DataConfig, columns: Columns) -> Tokenizer:
    specials = list(SPECIALS[:2] if columns.labelled else SPECIALS)
    inner = tokenizers.Tokenizer(models.BPE() if config.tokenizer == "bpe" else models.WordLevel(unk_token="[UNK]"))
    if config.lowercase:
        inner.normalizer = normalizers.Lowercase()
    if config.tokenizer == "bpe":
        saved = _learn_bpe(inner, texts, specials, config.vocab_size)
    else:
        saved = _learn_words(inner, texts, specials, config, columns)
    return Tokenizer(json.dumps(saved, ensure_ascii=False))


def _learn_bpe(inner: tokenizers.Tokenizer, texts: Iterable[Sequence[str]], specials: list[str], size: int) -> Any:
    inner.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(tokenizers.Regex(BPE_WORD), behavior="isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    inner.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    marked = _Watched(texts, MARKED_LETTER.search)
    trainer = trainers.BpeTrainer(
        vocab_size=size, special_tokens=specials, initial_alphabet=alphabet, show_progress=False
    )
    inner.train_from_iterator(marked, trainer)
    if not marked.found:  # GPT-2's own pattern gives the same tokens then, and other tools know it
        inner.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    return json.loads(inner.to_str())


def _learn_words(
    inner: tokenizers.Tokenizer,
    texts: Iterable[Sequence[str]],
    specials: list[str],
    config: DataConfig,
    columns: Columns,
) -> Any:
    """Characters are words of length one."""
    are_words = config.tokenizer == "word"
    pattern = config.word_pattern or WORD if are_words else r"[\s\S]"
    if columns.is_stream:
        pattern = rf"{pattern}|\n"  # the end of a line is a token, as in published perplexities
    splitter = pre_tokenizers.Split(tokenizers.Regex(pattern), behavior="removed", invert=True)
    inner.pre_tokenizer = splitter
    if not are_words:
        inner.decoder = decoders.Fuse()

    def needs_spacing(text: str) -> bool:
        text = text.lower() if config.lowercase else text
        return any(_spacing(text, [span for _, span in splitter.pre_tokenize_str(text)]))

    unusual = _Watched(texts, needs_spacing)
    size = config.vocab_size if are_words else 2**21
    trainer = trainers.WordLevelTrainer(vocab_size=size, special_tokens=specials, show_progress=False)
    inner.train_from_iterator(unusual if are_words and columns.has_target_text else texts, trainer)
    saved = json.loads(inner.to_str())
    # Numbered again, as a word that equals a special token's name would leave a gap in the ids.
    learnt = sorted(saved["model"]["vocab"], key=saved["model"]["vocab"].get)
    spacing = [JOIN, SPACE] if unusual.found else []
    words = list(dict.fromkeys([*specials, *spacing, *learnt]))[:size]
    saved["model"]["vocab"] = {word: index for index, word in enumerate(words)}
    return saved
