from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from attnlab.config.data import Columns, DataConfig
from attnlab.data.bpe_dropout import BpeDropout
from attnlab.data.tokenizer import learn_tokenizer
from tiny import trainer

PAIRS = Columns("translation", ("source", "target"))
TEXTS = ["The banana's aaaaa über 12 bananas", "  it's 你好\n", "", "नमस्ते [END]"]
TOKENIZER = learn_tokenizer([TEXTS], DataConfig(vocab_size=300, lowercase=True), PAIRS)


@pytest.mark.slow
@given(st.lists(st.text("abnA 's1你\n") | st.text(), max_size=4))
@example(TEXTS)
def test_without_dropout_the_tokens_are_the_librarys_and_with_it_the_text_is_the_same(texts):
    random, usual = np.random.default_rng(0), TOKENIZER.encode(texts)
    assert BpeDropout(TOKENIZER.saved, 0).encode(texts, random) == usual
    dropped = BpeDropout(TOKENIZER.saved, 0.5).encode(texts, random)
    assert list(map(TOKENIZER.decode, dropped)) == list(map(TOKENIZER.decode, usual))


def test_each_cut_is_as_likely_as_in_the_papers_algorithm():
    tokenizer = learn_tokenizer([["ab"] * 3 + ["cd"] * 2], DataConfig(vocab_size=300), PAIRS)  # two merges: ab, cd
    rows = BpeDropout(tokenizer.saved, 0.3).encode(["abcd"] * 10_000, np.random.default_rng(0))
    shares = {cut: count / len(rows) for cut, count in Counter(" ".join(tokenizer.pieces(row)) for row in rows).items()}
    # A merge that one round drops has another chance in the next.
    wanted = {"a b c d": 0.3 * 0.3, "ab c d": 0.7 * 0.3, "a b cd": 0.3 * 0.7 * 0.3, "ab cd": 0.7 * 0.7 * 1.3}
    assert shares == pytest.approx(wanted, abs=0.015)


@pytest.mark.slow
def test_the_cuts_follow_from_seed_and_epoch_and_only_in_training(outputs):
    first, other, plain = (
        trainer(outputs, "data.tokenizer=bpe", "data.max_length=256", f"data.bpe_dropout={p}", f"seed={s}")
        for p, s in ((0.2, 0), (0.2, 1), (0, 0))
    )

    def targets(made, epoch):
        return made.task.collate(made.splits["train"], np.arange(5, 25), epoch).targets

    cut = targets(first, 0)
    assert not any(torch.equal(cut, each) for each in (targets(first, 1), targets(other, 0), targets(plain, 0)))
    assert torch.equal(cut, targets(first, 0)) and torch.equal(targets(first, None), targets(plain, None))
    assert first.task.tokenizer.decode(cut.tolist()) == plain.task.tokenizer.decode(targets(plain, 0).tolist())
