"""Text classification."""

from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from attnlab.config.schema import DecodeConfig
from attnlab.data.batching import evaluation_batches
from attnlab.data.tokens import Split
from attnlab.errors import UserError
from attnlab.model.base import Model
from attnlab.registry import register
from attnlab.tasks.base import Evaluation, Prediction, Task
from attnlab.tasks.batch import Batch, padded
from attnlab.tasks.trivial import unigram_scores

MOST_LOGITS = 2**23  # held at once while scoring
MOST_MATRIX_LABELS = 100


@register("task", "classification")
class Classification(Task):
    columns = ("text", "label labels class category sentiment topic intent target 标签 类别")
    architectures = ("encoder",)
    metrics = {"accuracy": "higher", "macro_f1": "higher"}
    labelled = True
    selection = "accuracy"
    corpus = "ag_news"

    @property
    def longest_input(self) -> int:
        return self.max_length + (self.config.model.pooling == "cls")

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {label: index for index, label in enumerate(self.labels)}

    def classes(self, names: list[str]) -> Tensor:
        unknown = sorted(name for name in names if name not in self.numbers)
        if unknown:
            known = ", ".join(self.labels[:25])
            if len(self.labels) > 25:
                known += ", ..."
            raise UserError(f"This model does not know the label {unknown[0]}. Its labels: {known}.")
        return torch.tensor([self.numbers[name] for name in names])

    def collate(self, split: Split, indices: np.ndarray, epoch: int | None) -> Batch:
        rows, names = split.source.take(indices, self.max_length), split.texts["target"]
        targets = self.classes([names[index].as_py() for index in indices.tolist()])
        return Batch((padded(rows, self.tokenizer.pad),), targets, None, sum(map(len, rows)))

    def logits(self, model: Model, rows: list[list[int]]) -> Tensor:
        logits = torch.empty(len(rows), len(self.labels))
        for indices in evaluation_batches(np.array([len(row) for row in rows])):
            tokens = padded([rows[index] for index in indices], self.tokenizer.pad).to(model.device)
            logits[indices] = model.head(model(tokens)).float().cpu()
        return logits

    def evaluate(self, model: Model, split: Split, decode: DecodeConfig | None) -> Evaluation:
        from sklearn.metrics import f1_score, precision_recall_fscore_support  # slow to import

        references = split.texts["target"].to_pylist()
        true = self.classes(references)
        rows, size = split.source.take(np.arange(len(references)), self.max_length), MOST_LOGITS // len(self.labels)
        losses, choices = [], []
        for start in range(0, len(rows), size):
            logits = self.logits(model, rows[start : start + size])
            losses.append(float(F.cross_entropy(logits, true[start : start + size])) * (len(logits) / len(rows)))
            choices.append(logits.argmax(dim=-1))
        chosen, every = torch.cat(choices), list(range(len(self.labels)))
        scores = precision_recall_fscore_support(true, chosen, labels=every, zero_division=0)
        per_class = [
            {"label": label, "precision": precision, "recall": recall, "f1": f1, "support": int(support)}
            for label, precision, recall, f1, support in zip(
                self.labels, *(column.tolist() for column in scores), strict=True
            )
        ]
        return Evaluation(
            metrics={
                "loss": sum(losses),
                "accuracy": int((chosen == true).sum()) / len(true),
                "macro_f1": float(f1_score(true, chosen, average="macro", zero_division=0)),
            },
            predictions=[self.labels[index] for index in chosen.tolist()],
            references=references,
            details=confusion(true.tolist(), chosen.tolist(), len(self.labels)) | {"per_class": per_class},
        )

    def trivial_scores(self, train: Split, trained: np.ndarray, split: Split) -> dict[str, float]:
        wanted = self.target_counts(split)
        # Guessing each class as often as it occurs gives it an F1 of its share. One fixed class scores less.
        return unigram_scores(trained, wanted) | {"macro_f1": 1 / int(np.count_nonzero(wanted))}

    def training_counts(self, train: Split) -> np.ndarray:
        return self.target_counts(train)

    def target_counts(self, split: Split, every: int = 1) -> np.ndarray:
        return np.bincount(self.classes(split.texts["target"].to_pylist()).numpy(), minlength=len(self.labels))

    def predict(self, model: Model, texts: list[str], decode: DecodeConfig, seed: int = 0) -> list[Prediction]:
        rows = self.logits(model, self.encode(texts)).softmax(dim=-1).tolist()
        return [Prediction(self.labels[np.argmax(row)], dict(zip(self.labels, row, strict=True))) for row in rows]


def confusion(true: list[int], chosen: list[int], labels: int) -> dict[str, Any]:
    """The whole matrix grows with the square of the labels. With many, only the cells that are not zero are kept."""
    counts = Counter(zip(true, chosen, strict=True))
    if labels > MOST_MATRIX_LABELS:
        return {"confusion_cells": [[*cell, count] for cell, count in sorted(counts.items())]}
    return {"confusion": [[counts[row, column] for column in range(labels)] for row in range(labels)]}
