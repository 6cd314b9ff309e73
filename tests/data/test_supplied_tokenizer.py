"""Tokenizers from elsewhere: their separators, the special tokens that they lack, and bits per byte."""

import math
from pathlib import Path

import numpy as np
import pytest
import tokenizers
import torch
from tokenizers import models, normalizers, pre_tokenizers, trainers

import attnlab
from attnlab.data.supplied_tokenizer import supplied_tokenizer
from attnlab.data.tokenizer import Tokenizer
from attnlab.runs.composer import compose_run
from tiny import TINY, colour_data, colour_rows, record, trainer

END = "<|endoftext|>"
TEXTS = [row["text"] for row in colour_rows()]
STORY = "".join(f"Größe {number}: {text}.\n\n{END}" for number, text in enumerate(TEXTS))
SUPPLIED = "data.tokenizer_file=tokenizer.json"


def saved(kind, specials=(), normalizer=None):
    """A tokenizer as the library's manual makes one, in the current folder."""
    common = {"vocab_size": 300, "show_progress": False}
    if kind == "bytes":
        made = tokenizers.Tokenizer(models.BPE())
        made.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        teacher = trainers.BpeTrainer(special_tokens=list(specials), initial_alphabet=alphabet, **common)
    elif kind == "unigram":
        made = tokenizers.Tokenizer(models.Unigram())
        made.pre_tokenizer = pre_tokenizers.Metaspace()
        teacher = trainers.UnigramTrainer(special_tokens=["<unk>", *specials], unk_token="<unk>", **common)
    else:
        made = tokenizers.Tokenizer(models.WordPiece(unk_token="[UNK]"))
        made.pre_tokenizer = pre_tokenizers.Whitespace()
        teacher = trainers.WordPieceTrainer(special_tokens=["[UNK]", *specials], **common)
    if normalizer:
        made.normalizer = normalizer
    made.train_from_iterator([*TEXTS, *STORY.split(END)], teacher)
    made.save("tokenizer.json")
    return made


def story(text=STORY):
    Path("story.txt").write_text(text, encoding="utf-8")
    return ["data=file", "data.path=story.txt", "task=lm", "data.max_length=32"]


@pytest.mark.parametrize("task", ["classification", "masked_lm", "translation", "qa", "lm"])
@pytest.mark.parametrize(
    ("kind", "specials"),
    [("bytes", []), ("bytes", [END]), ("unigram", []), ("unigram", ["<s>", "<pad>"]), ("pieces", ["[SEP]", "[PAD]"])],
)
def test_any_tokenizer_gets_the_special_tokens_of_any_task_and_keeps_its_own(kind, specials, task, here):
    theirs = saved(kind, specials)
    ours = Tokenizer(supplied_tokenizer(compose_run([*colour_data(here, task), SUPPLIED])))
    text = f"{TEXTS[7]} [END]"
    (ids,) = ours.encode([text])
    assert [ours._inner.id_to_token(index) for index in ids] == [*map(theirs.id_to_token, theirs.encode(text).ids)]
    assert ours.decode(ours.encode([TEXTS[7]])[0]) == TEXTS[7] and ours.size <= theirs.get_vocab_size() + 2
    if task in ("qa", "lm"):
        assert ids == theirs.encode(text).ids
    else:
        assert ours.has_padding and ours.pad == 0 and 0 not in ids
    roles = [ours.mask] if task in ("classification", "masked_lm") else [ours.bos, ours.sep, ours.end]
    assert all(0 <= role < ours.size and role not in ids for role in roles)
    Path("tokenizer.json").write_text(ours.saved, encoding="utf-8")
    assert supplied_tokenizer(compose_run([*colour_data(here, task), SUPPLIED])) == ours.saved


@pytest.mark.slow
@pytest.mark.parametrize("task", ["classification", "masked_lm", "translation", "qa"])
def test_a_run_needs_the_file_only_to_start(task, here):
    saved("bytes")
    trained = attnlab.train([*TINY, *colour_data(here, task), SUPPLIED])
    Path("tokenizer.json").unlink()
    assert math.isfinite(trained.metrics["test"]["loss"])
    assert isinstance(attnlab.load(trained.folder).predict("thing 1 is a [MASK] car"), str)


@pytest.mark.slow
def test_the_content_counts_in_the_id_and_the_path_does_not(here):
    saved("bytes")
    first = attnlab.train([*TINY, *story(), SUPPLIED])
    Path("tokenizer.json").rename("moved.json")
    assert attnlab.train([*TINY, *story(), "data.tokenizer_file=moved.json"]).id == first.id
    child = attnlab.train([*TINY, *story(), f"init_from={first.id}"])
    assert record(child)["data"]["vocabulary"] == record(first)["data"]["vocabulary"]
    saved("bytes", [END])
    assert attnlab.train([*TINY, *story(), SUPPLIED]).id != first.id


@pytest.mark.parametrize("content", [None, "{}", "no JSON"])
def test_a_file_that_is_no_tokenizer_is_refused(content, here):
    if content:
        Path("tokenizer.json").write_text(content, encoding="utf-8")
    with pytest.raises(attnlab.UserError, match=r"data\.tokenizer_file=tokenizer\.json is not"):
        trainer(*story(), SUPPLIED)


@pytest.mark.parametrize(
    ("kind", "normalizer", "is_whole"),
    [("bytes", None, True), ("bytes", normalizers.NFC(), True), ("unigram", None, True), ("pieces", None, False),
     ("bytes", normalizers.Lowercase(), False), ("bytes", normalizers.Replace("ö", "o"), False)],
)  # fmt: skip
def test_bits_per_byte_are_given_only_if_no_text_is_lost(kind, normalizer, is_whole, here):
    saved(kind, [END], normalizer)
    made = trainer(*story(), SUPPLIED)
    metrics, split = made.evaluate("test").metrics, made.splits["test"]
    text = "".join(split.texts["source"].to_pylist())
    bits = metrics["loss"] * len(split.source.ids) / math.log(2)
    assert metrics.get("bits_per_byte") == (pytest.approx(bits / len(text.encode())) if is_whole else None)


@pytest.mark.slow
def test_a_corpus_with_separators_has_the_tokens_and_the_loss_of_transformers(here):
    transformers = pytest.importorskip("transformers")
    size = saved("bytes", [END]).get_vocab_size()  # the separator has the id 0, which is no padding here
    config = transformers.GPT2Config(vocab_size=size, n_embd=16, n_layer=2, n_head=2, initializer_range=0.5)
    theirs = transformers.GPT2LMHeadModel(config).eval()
    theirs.save_pretrained("mine")
    Path("tokenizer.json").rename("mine/tokenizer.json")
    made = trainer(*story()[:-1], "data.max_length=512", "init_from=mine", base=["device=cpu"])
    split = made.splits["test"]
    encode = transformers.PreTrainedTokenizerFast(tokenizer_file="mine/tokenizer.json").encode
    ids = encode("".join(split.texts["source"].to_pylist()))
    assert split.source.ids.tolist() == ids and np.count_nonzero(split.source.ids == 0) > 1
    tokens = torch.tensor([encode("\n") + ids])
    with torch.no_grad():
        wanted = theirs(tokens, labels=tokens).loss.item()
    assert made.evaluate("test").metrics["loss"] == pytest.approx(wanted, rel=1e-4)
