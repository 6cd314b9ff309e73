"""Beam search on the Multi30k test set. Every contender has the weights of one trained run."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from sacrebleu import corpus_bleu
from torch import Tensor

from attnlab.data.batching import evaluation_batches
from attnlab.data.corpus import stage_corpus
from attnlab.inference.predictor import Predictor
from attnlab.model.base import PADDING
from attnlab.runs.composer import compose_run
from attnlab.tasks.answering import SEARCH_TOKENS
from attnlab.tasks.batch import padded
from attnlab.training.machine import keep_freed_memory
from benchmarks.ctranslate import translator_with_weights
from benchmarks.peers import Marian
from benchmarks.race import Conditions, Work, print_table, race
from benchmarks.runs import trained

WIDTH = 4
CTRANSLATE_TOKENS = 1024  # of the inputs in one batch
Translate = Callable[[list[str]], list[str]]


def ours(predictor: Predictor) -> Translate:
    return lambda texts: [each.text for each in predictor.predict(texts, predictor.decoding({"beam": WIDTH}))]


def in_batches(predictor: Predictor, search: Callable[[Tensor], Tensor], sort: bool, texts: list[str]) -> list[str]:
    tokenizer = predictor.task.tokenizer
    rows = [[*row, tokenizer.end] for row in tokenizer.encode(texts)]
    by_length = evaluation_batches(np.array([len(row) for row in rows]), SEARCH_TOKENS // WIDTH)
    outputs = [""] * len(rows)
    for indices in by_length if sort else np.array_split(np.arange(len(rows)), -(-len(rows) // 32)):
        source = padded([rows[index] for index in indices], PADDING).to(predictor.model.device)
        for index, ids in zip(indices, search(source)[:, 1:].tolist(), strict=True):
            outputs[index] = tokenizer.decode(ids[: [*ids, tokenizer.end].index(tokenizer.end)])
    return outputs


def marian(predictor: Predictor) -> Translate:
    """On the same sorted batches as ours."""
    tokenizer, peer = predictor.task.tokenizer, Marian(predictor.config.model, predictor.task.tokenizer.size)
    peer.take_weights(predictor.model)
    model = peer.marian.to(predictor.model.device).eval()
    tokens = {"decoder_start_token_id": tokenizer.bos, "eos_token_id": tokenizer.end}

    def search(source: Tensor) -> Tensor:
        longest = 2 * source.shape[1] + 8
        return model.generate(source, attention_mask=source != PADDING, num_beams=WIDTH, max_length=longest, **tokens)

    return partial(in_batches, predictor, search, True)


def with_ctranslate2(predictor: Predictor) -> Translate:
    """It sorts the inputs itself. Its tokens are our ids, written as text."""
    tokenizer = predictor.task.tokenizer
    translator = translator_with_weights(predictor.model, tokenizer)

    def translate(texts: list[str]) -> list[str]:
        rows = [list(map(str, [*row, tokenizer.end])) for row in tokenizer.encode(texts)]
        longest = 2 * max(map(len, rows)) + 8
        results = translator.translate_batch(
            rows, beam_size=WIDTH, max_batch_size=CTRANSLATE_TOKENS, batch_type="tokens", max_decoding_length=longest
        )
        return [tokenizer.decode(list(map(int, result.hypotheses[0]))) for result in results]

    return translate


def uncached(predictor: Predictor) -> Translate:
    """As it is usually first written: 32 sentences as they come, the whole prefix again at each step, until all end."""
    model, tokenizer = predictor.model, predictor.task.tokenizer

    def search(source: Tensor) -> Tensor:
        padding_mask = source == PADDING
        context = model.begin_pass(source, padding_mask, causal=False)
        memory = model.encoder(model.source_embedding(source), context).repeat_interleave(WIDTH, dim=0)
        padding_mask = padding_mask.repeat_interleave(WIDTH, dim=0)
        prefix = source.new_full((len(memory), 1), tokenizer.bos)
        scores = memory.new_full((len(source), WIDTH), -torch.inf)
        scores[:, 0] = 0
        first_row = WIDTH * torch.arange(len(source), device=source.device)[:, None]
        for _ in range(2 * source.shape[1] + 8):
            ended = (prefix == tokenizer.end).any(dim=1)
            if ended.all():
                break
            hidden = model.decode(model.embedding(prefix), prefix, model.decoder.read(memory, padding_mask))
            step = model.head(hidden[:, -1]).log_softmax(dim=-1)
            step[ended] = -torch.inf
            step[ended, PADDING] = 0
            scores, index = (step + scores.view(-1, 1)).view(len(source), -1).topk(WIDTH)
            parents = (first_row + index // tokenizer.size).flatten()
            prefix = torch.cat([prefix[parents], (index % tokenizer.size).view(-1, 1)], dim=1)
        return prefix[first_row[:, 0] + (scores / (prefix != PADDING).sum(dim=1).view_as(scores)).argmax(dim=1)]

    return partial(in_batches, predictor, search, False)


def contender(name: str, make: Callable[[Predictor], Translate], folder: Path, conditions: Conditions) -> Work:
    keep_freed_memory()
    test = stage_corpus(compose_run(conditions.overrides("data=multi30k"))).table("test").to_pydict()
    translate = torch.inference_mode()(make(Predictor(folder, conditions.device)))
    # The warm-up, which also shows that they all do the same job.
    score = corpus_bleu(translate(test["source"]), [test["target"]]).score
    print(f"{name}: BLEU {score:.2f}", flush=True)
    return lambda: len(translate(test["source"]))


def beam(conditions: Conditions) -> None:
    """Beam 4 on the Multi30k test set. It first trains `data=multi30k`, unless that run is there."""
    _race_searches({"attnlab": ours, "Marian's generate": marian, "Uncached": uncached}, conditions)


def ctranslate2(conditions: Conditions) -> None:
    """The same search beside CTranslate2 in fp32, if that is installed."""
    if find_spec("ctranslate2") is None:
        print("\nThe case ctranslate2 is skipped. To run it: python -m pip install ctranslate2")
        return
    _race_searches({"attnlab": ours, "CTranslate2": with_ctranslate2}, conditions)


def _race_searches(makers: dict[str, Callable[[Predictor], Translate]], conditions: Conditions) -> None:
    folder = conditions.run or trained(conditions.overrides("data=multi30k")).folder
    contenders = {name: partial(contender, name, make, folder) for name, make in makers.items()}
    results = race(contenders, replace(conditions, rounds=min(3, conditions.rounds)), warm_up=0)
    rows = ([name, each, f"{results['attnlab'].rate / each.rate:.2f}"] for name, each in results.items())
    print_table(f"Beam {WIDTH}", ["Code", "Sentences/s", "attnlab's lead"], rows)
