"""A typed option that no code reads would give equal rows, so it is refused."""

import pytest

import attnlab
from attnlab.runs.composer import compose_run
from attnlab.training.self_check.options import unread_options
from tiny import trainer

SUBLAYER = """
def helper(config): return config.knob
@attnlab.register("model.sublayers", "mine", knob=1)
class Mine(nn.Module):
    def __init__(self, config, causal):
        super().__init__()
        self.config = config
        {}
    @torch.no_grad()
    def forward(self, x, context):
        return {}
"""
CASES = {
    "constructor": ("model.sublayers", SUBLAYER.format("self.factor = config.knob", "x"), True),
    "decoding only": ("model.sublayers", SUBLAYER.format("", "x * self.config.knob if context.cache else x"), True),
    "helper": ("model.sublayers", SUBLAYER.format("helper(config)", "x"), True),
    "another file": ("model.sublayers", "import other" + SUBLAYER.format("other.read(config)", "x"), True),
    "computed name": ("model.sublayers", SUBLAYER.format("[getattr(config, f'kn{end}') for end in 'o']", "x"), True),
    "never": ("model.sublayers", SUBLAYER.format("", "x"), False),
    "a constant of that name": ("model.sublayers", SUBLAYER.format("self.knob = 1", "x * self.knob"), False),
    "misspelt": ("model.sublayers", SUBLAYER.format("getattr(config, 'knop', 1)", "x"), False),
    "activation": ("model.activation", "def mine(x, knob): return x * knob", True),
    "activation with **": ("model.activation", "def mine(x, **given): return x * given['knob']", True),
    "idle activation": ("model.activation", "def mine(x, knob): return x", False),
    "optimizer": ("optimizer.name", "def mine(groups, config): return torch.optim.SGD(groups, config.knob)", True),
    "idle optimizer": ("optimizer.name", "def mine(groups, config): return torch.optim.SGD(groups)", False),
    "late schedule": ("optimizer.schedule", "def mine(step, steps, c): return c.knob if step > 999 else 1", True),
    "generator": ("data", "def mine(split, config): yield 'a' * config.knob, 'b'", True),
    "idle generator": ("data", "def mine(split, config): yield 'a', 'b'", False),
    "task": ("task", "class Mine(Translation):\n    def as_probe(self, text): return text * self.config.knob", True),
    "idle task": ("task", "class Mine(Translation): pass", False),
}


@pytest.mark.parametrize(("key", "code", "is_read"), CASES.values(), ids=CASES)
def test_an_option_counts_wherever_it_is_read(plugin, key, code, is_read):
    plugin("def read(config): return config.knob", name="other.py")
    if "register" not in code:
        code = f'from attnlab.tasks.translation import Translation\n@attnlab.register("{key}", "mine", knob=1)\n{code}'
    option = "knob" if key == "task" else f"{key.partition('.')[0]}.knob"
    arguments = [plugin(code), "task=translation", f"{key}=mine"]
    assert not unread_options(compose_run(arguments))
    unread = unread_options(compose_run([*arguments, f"{option}=2"]))
    assert [name for name, _ in unread] == ([] if is_read else [option])


@pytest.mark.slow
def test_an_unread_option_is_refused_unless_the_check_is_off(plugin, outputs):
    arguments = [outputs, plugin(SUBLAYER.format("", "x * 1").replace("@torch.no_grad()", "")), "model.knob=2"]
    arguments += ["model.sublayers=mine+attention+ffn"]
    with pytest.raises(attnlab.UserError, match=r"model\.knob would have no effect.*mine\.py never reads it"):
        trainer(*arguments)
    assert "never reads it" in trainer(*arguments, "model.check=false").findings.warnings[0]
