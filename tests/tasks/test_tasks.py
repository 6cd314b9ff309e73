import math

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from attnlab.config.schema import DecodeConfig
from attnlab.training.loop import Recorder, train
from tiny import colour_data, trainer


@pytest.mark.slow
def test_translation_loss_is_the_plain_mean_over_whole_references(outputs):
    made = trainer(outputs, "train.label_smoothing=0.2", "data.max_target_length=3")
    tokenizer, model, texts = made.task.tokenizer, made.model, made.splits["test"].texts
    got, losses = made.evaluate("test"), []
    for source, target in zip(
        *(tokenizer.encode(texts[side].to_pylist()) for side in ("source", "target")), strict=True
    ):
        hidden = model.eval()(torch.tensor([[*source, tokenizer.end]]), torch.tensor([[tokenizer.bos, *target]]))
        losses += F.cross_entropy(
            model.head(hidden)[0], torch.tensor([*target, tokenizer.end]), reduction="none"
        ).tolist()
    assert got.metrics["loss"] == pytest.approx(np.mean(losses), rel=1e-5)
    assert got.references == texts["target"].to_pylist() and len(got.predictions) == 12
    assert made.task.truncated(made.splits["train"], training=True) == 200


def test_a_language_model_scores_every_token_once(outputs):
    made = trainer(outputs, "model=decoder", "data.max_length=16", "data.eval_contexts=[16,40]")
    split, metrics = made.splits["test"], made.evaluate("test").metrics
    batch = made.task.collate(split, np.arange(len(made.task.lengths(split, False))), None)
    assert batch.targets.tolist() == split.source.ids.tolist()
    assert batch.inputs[0].flatten()[1 : len(batch.targets)].tolist() == split.source.ids[:-1].tolist()
    text = "".join(split.texts["source"].to_pylist())
    assert metrics["bits_per_character"] == pytest.approx(
        metrics["loss"] * len(batch.targets) / len(text) / math.log(2)
    )
    assert metrics["loss_at_16"] == metrics["loss"] != metrics["loss_at_40"]


def test_a_tokenizer_that_loses_text_gets_no_bits_per_character(outputs):
    metrics = trainer(outputs, "model=decoder", "data.tokenizer=word", "data.vocab_size=20").evaluate("test").metrics
    assert "bits_per_character" not in metrics and 0.2 < metrics["unknown_rate"] < 1


@pytest.mark.parametrize("model", ["decoder", "lstm"])
def test_generation_goes_on_past_the_context(outputs, messages, model):
    made = trainer(outputs, f"model={model}", "data=pydoc", "data.max_length=8")
    decode = DecodeConfig(temperature=1, max_new_tokens=30)
    tokens = list(made.task.predict(made.model, ["The value " * 20], decode)[0].ids)
    assert len(tokens) == 30 and min(tokens) > made.task.tokenizer.mask
    assert "is cut to its last 8" in messages.text


@pytest.mark.slow
def test_masks_change_in_training_and_never_in_evaluation(outputs):
    def batch(seed, epoch):
        made = trainer(outputs, "model=encoder", f"seed={seed}", "data.max_length=20")
        return made.task.collate(made.splits["train"], np.arange(40), epoch), made.task.tokenizer.mask

    (held_out, mask), (trained, _) = batch(0, None), batch(0, 0)
    assert torch.equal(held_out.inputs[0], batch(1, None)[0].inputs[0])
    assert not torch.equal(trained.scored, batch(0, 1)[0].scored)
    assert len(held_out.targets) == len(trained.targets) == 40 * 3
    assert (held_out.inputs[0].flatten()[held_out.scored] == mask).all()
    assert (trained.inputs[0].flatten()[trained.scored] == mask).float().mean() == pytest.approx(0.8, abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("loss_on", ["answer", "all"])
def test_question_answering_puts_the_loss_where_asked(outputs, tmp_path, loss_on):
    made = trainer(outputs, *colour_data(tmp_path, "qa"), "data.tokenizer=word", f"data.loss_on={loss_on}")
    split, pieces = made.splits["train"], made.task.tokenizer.pieces
    batch, row = made.task.collate(split, np.array([0]), 0), split.texts.slice(0, 1).to_pylist()[0]
    whole = [*row["source"].split(), "[SEP]", row["target"], "[END]"]
    assert pieces(batch.inputs[0][0].tolist()) == whole[:-1]
    assert pieces(batch.targets.tolist()) == (whole[1:] if loss_on == "all" else whole[-2:])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "model", "metric", "best"),
    [
        ("classification", "encoder", "macro_f1", 1),
        ("qa", "decoder", "exact_match", 1),
        ("summarization", "enc_dec", "rouge_1", 100),
        ("summarization", "lstm", "rouge_l", 100),
    ],
)
def test_each_task_learns_to_name_a_colour(outputs, tmp_path, task, model, metric, best):
    recipe = [
        "data.tokenizer=word",
        "train.max_steps=120",
        "train.eval_every=120",
        "optimizer.lr=0.01",
        "model.dropout=0",
    ]
    made = trainer(outputs, *colour_data(tmp_path, task), f"model={model}", *recipe)
    train(made, Recorder())
    evaluation = made.evaluate("test")
    assert evaluation.metrics[metric] == best and evaluation.predictions == evaluation.references


def test_classification_details_follow_from_the_predictions(outputs, tmp_path):
    made = trainer(outputs, *colour_data(tmp_path, "classification"), "model.pooling=cls", "model.pe=learned")
    evaluation, labels = made.evaluate("train"), made.task.labels
    pairs = list(zip(evaluation.references, evaluation.predictions, strict=True))
    confusion = np.array([[pairs.count((true, chosen)) for chosen in labels] for true in labels])
    f1 = 2 * confusion.diagonal() / (confusion.sum(0) + confusion.sum(1))
    assert evaluation.details["confusion"] == confusion.tolist()
    assert [row["f1"] for row in evaluation.details["per_class"]] == pytest.approx(f1)
    assert evaluation.metrics["macro_f1"] == pytest.approx(f1.mean())
    assert evaluation.metrics["accuracy"] == confusion.trace() / len(pairs)


def test_a_collapsed_model_is_not_accurate(outputs):
    made = trainer(outputs)
    torch.nn.init.zeros_(made.model.head.weight)  # every token is then equally likely
    assert made.evaluate("test", searches=False).metrics["accuracy"] == 0


@pytest.mark.slow
def test_unknown_targets_are_counted_in_translation(outputs):
    made = trainer(outputs, "data.vocab_size=20")
    targets = made.splits["test"].target
    share = np.sum(targets.ids == made.task.tokenizer.unknown) / np.sum(targets.lengths + 1)
    assert made.evaluate("test", searches=False).metrics["unknown_rate"] == pytest.approx(share) and share > 0.1
