import json
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from attnlab.config.data import DataConfig
from attnlab.config.schema import RunConfig
from attnlab.data.tokenizer import Tokenizer, learn_tokenizer
from attnlab.data.word_cache import WordCache

TEXTS = ["The well-known cat isn't 3.5 years old.", "Die Katze, die schläft.\n", "我爱猫。 [PAD] [END] <unk>"] * 3


def learnt(task="translation", **settings):
    return learn_tokenizer(
        [TEXTS], DataConfig(vocab_size=settings.pop("vocab_size", 300), **settings), RunConfig(task=task).columns
    )


BPE = learnt()


@given(st.text(st.characters(exclude_categories=["Cs"])))
def test_bpe_loses_nothing(text):
    text += " [END]"
    ids = BPE.encode([text])[0]
    assert BPE.decode(ids) == text and min(ids) > BPE.mask


@pytest.mark.parametrize(("lowercase", "mark"), [(False, ""), (True, "\u0301")])
def test_the_word_cache_gives_the_tokenizers_own_ids(monkeypatch, lowercase, mark):
    spaces = [chr(code) for code in range(0x3001) if chr(code).isspace()]
    signs = [*spaces, *" " * 20, *"\u180e\u200b\ufeff.'s1aΣİ我", "'ll", "[END]", mark]
    random = Random(0)
    texts = ["".join(random.choices(signs, k=random.randrange(12))) for _ in range(3000)]
    settings = DataConfig(tokenizer="bpe", vocab_size=6000, lowercase=lowercase)
    tokenizer = learn_tokenizer([texts], settings, RunConfig().columns)
    monkeypatch.setattr("attnlab.data.word_cache.MOST_CHARACTERS", 10_000)
    cache = WordCache(tokenizer.encode)
    for start in range(0, len(texts), 500):
        assert cache(texts[start : start + 500]) == tokenizer.encode(texts[start : start + 500])


def test_a_token_that_is_part_of_a_character_is_labelled_with_that_character():
    ids = BPE.encode(["ñ.狗"])[0]
    assert BPE.pieces(ids) == ["ñ…", "…ñ", ".", "狗…", "…狗…", "…狗"]
    assert BPE.pieces(ids[:4]) == ["ñ…", "…ñ", ".", "\\xe7"]


@pytest.mark.parametrize("settings", [{}, {"tokenizer": "char"}, {"tokenizer": "word", "word_pattern": r"\S+"}])
def test_special_tokens_in_a_text_are_never_special(settings):
    tokenizer = learnt(**settings)
    ids = {index for row in tokenizer.encode(TEXTS) for index in row}
    assert not ids & {tokenizer.pad, tokenizer.end} and max(ids) < tokenizer.size
    assert tokenizer.pad == 0
    assert Tokenizer(tokenizer.saved).encode(TEXTS) == learnt(**settings).encode(TEXTS)


def test_words():
    tokenizer = learnt("lm", tokenizer="word")
    english, german, chinese = tokenizer.encode(TEXTS[:3])
    assert tokenizer.pieces(english) == ["The", "well-known", "cat", "isn't", "3.5", "years", "old", "."]
    assert [tokenizer.decode(ids) for ids in (english, german, chinese[:4])] == [*TEXTS[:2], "我爱猫。"]
    assert tokenizer.encode(["dog"]) == [[tokenizer.unknown]]


def test_a_classifiers_vocabulary_is_the_commonest_words_with_padding_and_unknown():
    tokenizer = learnt("classification", tokenizer="word", word_pattern="[a-z]+", lowercase=True, vocab_size=3)
    assert tokenizer.pieces(range(tokenizer.size)) == ["[PAD]", "[UNK]", "die"]


def learnt_from(texts, task="translation", **settings):
    return learn_tokenizer([texts], DataConfig(**{"vocab_size": 600} | settings), RunConfig(task=task).columns)


@pytest.mark.parametrize("word", ["किताबें", "பள்ளிக்கூடம்", "ที่นี่", "مُحَمَّد", "می\u200cخواهم", "vie\u0323\u0302t"])
def test_bpe_keeps_marks_with_their_letters(word):
    tokenizer = learnt_from([f"{word}. {word}!"] * 5)
    assert [tokenizer.decode([index]) for index in tokenizer.encode([f"{word}. {word}"])[0]] == [word, ".", f" {word}"]


def test_without_marks_bpe_is_gpt2s():
    assert json.loads(BPE.saved)["pre_tokenizer"]["type"] == "ByteLevel"
    marked = learnt_from([*TEXTS, "कि"], vocab_size=300)
    assert [marked.pieces(row) for row in marked.encode(TEXTS)] == [BPE.pieces(row) for row in BPE.encode(TEXTS)]


SPACED = [
    "Sie sagte: „Wir fahren z.B. 30 km/h.“",
    "« Quoi ? » dit-il ( deux fois ) .",
    "私は猫が好きです。",
    "$5 or 10%",
]


@pytest.mark.parametrize("pattern", [None, r"\S+"])
def test_words_come_back_with_their_spacing(pattern):
    tokenizer = Tokenizer(learnt_from(SPACED, tokenizer="word", word_pattern=pattern).saved)
    assert list(map(tokenizer.decode, tokenizer.encode(SPACED))) == SPACED


@given(st.lists(st.text("ab1.,(„“/-'中", min_size=1, max_size=6), min_size=1, max_size=5).map(" ".join))
def test_any_spacing_of_known_words_comes_back(text):
    tokenizer = learnt_from([text], tokenizer="word")
    assert tokenizer.decode(tokenizer.encode([text])[0]) == text


def test_spacing_has_tokens_only_where_a_written_text_needs_them():
    assert learnt_from(["A b, c."], tokenizer="word").size == 6 + 5
    assert learnt_from(["km/h"], tokenizer="word").size == 6 + 2 + 3
    assert learnt_from(["km/h"], "lm", tokenizer="word").size == 6 + 3
    assert learnt_from(SPACED, tokenizer="word", vocab_size=10).size == 10
