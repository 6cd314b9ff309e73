from itertools import product

import pytest
import torch

from attnlab.config.model import ModelConfig
from attnlab.config.schema import DecodeConfig
from attnlab.decoding.beam import beam_search
from attnlab.decoding.request import Request
from attnlab.decoding.sampling import choose, next_probabilities, sample
from attnlab.kernels.top_k import top_k
from attnlab.model import build_model

START, END, WORDS = 1, 2, (3, 4, 5)
SOURCES = torch.tensor([[3, 4, 5, 2], [5, 2, 0, 0], [4, 4, 2, 0]])


def toy(seed, architecture="enc_dec"):
    torch.manual_seed(seed)
    config = ModelConfig(architecture, d_model=8, heads=2, d_ff=8, layers=1, tie_embeddings=False, embedding_gain=1)
    model = build_model(config, 6).eval().requires_grad_(False)
    model.head.weight.mul_(3)
    return model


def request(model, sources, limits):
    return Request(model, torch.full((len(sources), 1), START), torch.tensor(limits), END, [0, START], sources)


def log_probabilities(model, source, ids):
    """Without a cache, after each prefix of `ids`."""
    logits = model.head(model(source[None], torch.tensor([[START, *ids]])))[0]
    logits[:, :2] = -torch.inf
    return logits.log_softmax(-1)


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["enc_dec", "lstm"])
@pytest.mark.parametrize(("seed", "alpha"), [(0, 0.0), (1, 0.6), (2, 2.0), (3, 4.0)])
def test_a_wide_beam_equals_exhaustive_search(seed, alpha, architecture):
    model, limits = toy(seed, architecture), [4, 3, 2]
    for source, limit, found in zip(
        SOURCES, limits, beam_search(request(model, SOURCES, limits), 128, alpha), strict=True
    ):

        def score(ids, source=source, limit=limit):
            ids = [*ids, END][:limit]
            return log_probabilities(model, source, ids)[range(len(ids)), ids].sum() / ((5 + len(ids)) / 6) ** alpha

        assert found == list(max((ids for n in range(limit + 1) for ids in product(WORDS, repeat=n)), key=score))


@pytest.mark.parametrize("seed", range(4))
def test_beam_output_does_not_depend_on_the_batch(seed):
    model, limits = toy(seed), [9, 5, 7]
    alone = [
        beam_search(request(model, row[row > 0][None], [limit]), 2, 1.0)[0]
        for row, limit in zip(SOURCES, limits, strict=True)
    ]
    assert beam_search(request(model, SOURCES, limits), 2, 1.0) == alone


@pytest.mark.parametrize("columns", [8, 576, 4000, 16_001])
def test_the_kernel_for_the_largest_scores_equals_pytorchs(columns):
    x = torch.randn(5, columns, generator=torch.Generator().manual_seed(0))
    x[1] = x[1].sort().values  # the largest are all at the end, after the last whole block
    x[2, :8] += 10  # all in one block
    x[3, 3:] = -torch.inf
    values, indices = top_k(x, 8)
    assert torch.equal(values, x.topk(8).values) and torch.equal(x.gather(1, indices), values)
    assert all(len(set(row)) == 8 for row in indices.tolist())


@pytest.mark.parametrize("seed", range(4))
def test_greedy_equals_the_uncached_loop(seed):
    model, limits, wanted = toy(seed), [9, 5, 7], []
    for source, limit in zip(SOURCES, limits, strict=True):
        ids = []
        while len(ids) < limit and (token := int(log_probabilities(model, source, ids)[-1].argmax())) != END:
            ids.append(token)
        wanted.append(ids)
    assert sample(request(model, SOURCES, limits), DecodeConfig(), torch.Generator()) == wanted


@pytest.mark.parametrize(
    ("settings", "wanted"),
    [
        ({"temperature": 1}, [1, 4, 2, 3]),
        ({"temperature": 0.5}, [1, 16, 4, 9]),
        ({"temperature": 1e-30}, [0, 1, 0, 0]),
        ({"temperature": 1, "top_k": 2}, [0, 4, 0, 3]),
        ({"temperature": 1, "top_k": 99}, [1, 4, 2, 3]),
        ({"temperature": 1, "top_p": 0.75}, [0, 4, 2, 3]),
        ({"temperature": 1, "top_p": 0.01}, [0, 1, 0, 0]),
    ],
)
def test_sampling_draws_from_the_stated_distribution(settings, wanted):
    logits, config = torch.tensor([[0.1, 0.4, 0.2, 0.3]]).log(), DecodeConfig(**settings)
    wanted = torch.tensor(wanted) / sum(wanted)
    torch.testing.assert_close(next_probabilities(logits, config)[0].float(), wanted)
    drawn = choose(logits.expand(20_000, 4), config, torch.Generator().manual_seed(0))
    torch.testing.assert_close(drawn.bincount(minlength=4) / 20_000, wanted, atol=0.012, rtol=0)
