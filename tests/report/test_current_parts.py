"""The method section describes a later addition to the Transformer exactly when a run uses it."""

from collections import defaultdict

import pytest

from attnlab.report.document import references
from attnlab.report.latex import environment


def cited(language, **settings):
    used = defaultdict(list, {"model.pe": ["sin"], "model.sublayers": ["attention+ffn"], "model.softcap": [None]})
    used |= {key: [value] for key, value in settings.items()}
    text = environment(language).get_template("sections/method.tex").render(used=used, own_schedules=[])
    return references({"method.tex": text.encode()})["generated/references.tex"].decode()


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize(
    ("key", "value", "work"),
    [
        ("model.sublayers", "conv+attention", "Canon layers"),
        ("model.sublayers", "attention+moe", "Switch Transformers"),
        ("model.value_residual", True, "Value residual"),
        ("model.attention_gate", True, "Gated attention"),
        ("model.softcap", 30.0, "Gemma 2"),
        ("model.token_pairs", True, "N-Grammer"),
        ("model.activation", "silu", "Sigmoid-weighted"),
        ("model.mup_width", 64, "Tensor programs"),
        ("optimizer.schedule", "wsd", "MiniCPM"),
    ],
)
def test_a_part_is_cited_only_when_it_is_used(language, key, value, work):
    assert work in cited(language, **{key: value}) and work not in cited(language)
