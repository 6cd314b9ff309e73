import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from attnlab.config.schema import TrainConfig
from attnlab.data.batching import epoch_batches, evaluation_batches

lengths = st.lists(st.integers(0, 40), min_size=1, max_size=200).map(np.array)


@given(lengths, st.integers(1, 90), st.booleans(), st.booleans())
def test_an_epoch_has_every_example_once_within_the_budget(lengths, size, by_tokens, bucketing):
    train = TrainConfig(**{"batch_tokens" if by_tokens else "batch_size": size}, bucketing=bucketing)
    batches = epoch_batches(lengths, train, 0, 0)
    assert (
        sorted(np.concatenate(batches))
        == sorted(np.concatenate(evaluation_batches(lengths, size)))
        == [*range(len(lengths))]
    )
    assert all(len(each) == 1 or len(each) * (lengths[each].max() if by_tokens else 1) <= size for each in batches)
    assert not bucketing or len(epoch_batches(lengths, train, 1, 7)) == len(batches)


def test_order_is_a_function_of_seed_and_epoch():
    def order(seed, epoch):
        return np.concatenate(epoch_batches(np.arange(300) % 7, TrainConfig(batch_size=8), seed, epoch)).tolist()

    assert order(0, 0) == order(0, 0)
    assert order(0, 0) != order(0, 1) != order(1, 0) != order(0, 0)
