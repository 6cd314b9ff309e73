"""Greedy search, sampling and beam search. They know a model by `step`, `head` and `state.select` alone."""
