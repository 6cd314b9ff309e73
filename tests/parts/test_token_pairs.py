"""The table of token pairs, against its formula."""

import pytest
import torch

import attnlab
from attnlab.errors import UserError
from attnlab.model import build_model
from tiny import model_config

CONFIG = model_config(architecture="decoder", d_model=64, heads=2, pe="none", token_pairs=True, token_pair_rows=37)


def model_with_filled_table():
    torch.manual_seed(0)
    model = build_model(CONFIG, 11).eval()
    table = model.switches.token_pairs.table.weight
    assert not table.any()
    return model, torch.nn.init.normal_(table)


def test_each_position_gains_the_row_of_its_token_and_the_one_before():
    model, table = model_with_filled_table()
    tokens = torch.randint(1, 11, (2, 7))
    x = torch.randn(2, 7, 64)
    given = model.switches.token_pairs.embeddings(x, model.begin_pass(tokens, tokens == 0, causal=True))
    for index, text in enumerate(tokens.tolist()):
        rows = [(11 * a + b) * 48271 % 2147483647 % 37 for a, b in zip([11, *text], text, strict=False)]
        torch.testing.assert_close(given[index], x[index] + 2 * table[rows])


def test_decoding_remembers_the_last_token():
    model, _ = model_with_filled_table()
    tokens = torch.randint(1, 11, (2, 7))
    state = model.start()
    steps = [model.step(piece, state) for piece in tokens.split([3, 1, 3], dim=1)]
    torch.testing.assert_close(torch.cat(steps, dim=1), model(tokens))


def test_a_table_that_cannot_fit_is_refused(here):
    with pytest.raises(UserError, match="the limit is"):
        attnlab.train(["model.token_pairs=true", "model.token_pair_rows=100000000"])
