"""Combinations of the instruments that would give a misleading number."""

import pytest

import attnlab
from attnlab.runs.composer import compose_run
from tiny import TINY, history, trainer

PLUGIN = """
import attnlab, torch

@attnlab.register("model.sublayers", "raw")
class Raw(torch.nn.Module):
    def __init__(self, config, causal):
        super().__init__()
        self.matrix = torch.nn.Parameter(torch.eye(config.d_model))
    def forward(self, x, context): return x @ self.matrix

@attnlab.register("model.attention", "sharp")
class Sharp(attnlab.Attention):
    def attend(self, q, k, v, visible, bias=None): return super().attend(9 * q, k, v, visible, bias)

@attnlab.register("data", "fixed")
def fixed(split, config): return [(f"{split} {number}", "a") for number in range(60)]
"""


@pytest.fixture
def plugin(here):
    (here / "mine.py").write_text(PLUGIN, encoding="utf-8")
    return "plugins=mine.py"


@pytest.mark.parametrize(
    ("arguments", "wanted"),
    [
        ("model.mup_width=64 model.qk_norm=true", "almost uniform"),
        ("model.mup_width=64 model.scale_scores=false", "removes the division"),
        ("data=copy data.split=[0.8,0.1,0.1]", "mix examples of different lengths"),
    ],
)
def test_refused_settings(arguments, wanted):
    with pytest.raises(attnlab.UserError, match=wanted):
        compose_run(arguments.split())


def test_refused_plugins(plugin, outputs):
    with pytest.raises(attnlab.UserError, match=r"no rule for the matrix encoder\.layers\.0\.raw\.matrix"):
        trainer(outputs, plugin, "model.mup_width=8", "model.sublayers=raw+attention")
    with pytest.raises(attnlab.UserError, match="ignores `config"):
        trainer(outputs, plugin, "data=fixed", "task=diagnostic", "data.eval_lengths=[3]")


def test_the_largest_score_is_logged_only_where_it_is_the_variants_own(plugin, outputs):
    made = trainer(outputs, plugin, "model.attention=sharp", "train.diagnostics=true", "train.log_every=1")
    made.step()
    assert [name for name in made.state.logged if "score_max" in name] == [
        "attention_score_max/decoder.layers.0.cross_attention"
    ]


@pytest.mark.slow
def test_a_teachers_values_are_not_the_students(outputs):
    teacher = attnlab.train([*TINY, outputs, "model.sublayers=attention+moe"])
    student = attnlab.train([*TINY, outputs, f"distill.teacher={teacher.id}"])
    assert [any("expert" in name for name in history(each)[0]) for each in (teacher, student)] == [True, False]
