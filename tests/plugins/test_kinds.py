"""Switches, blocks, stacks, whole models and patterns of layers: what their parts get, and which keys apply."""

import shutil

import pytest
import torch
from torch import nn

import attnlab
from attnlab.cli import run
from attnlab.config.compose import check_effects
from attnlab.model import build_model
from attnlab.model.variants import Window
from attnlab.runs.composer import Composer, compose_run
from attnlab.training.optimizers import parameter_groups
from tiny import ROOT, colour_data, history, record

TOKENS = torch.tensor([[3, 1, 4, 1, 5], [6, 5, 3, 0, 0]])


def example(name):
    return f"plugins={ROOT / 'examples' / name}.py"


def built(*arguments):
    torch.manual_seed(0)
    return build_model(compose_run(["model.d_model=16", "model.dropout=0.0", *arguments]).model, 11)


def typed(*arguments):
    composer = Composer()
    composed = composer.compose(composer.prepare(list(arguments)))
    check_effects([composed])
    return composed.config


SPY = """
@attnlab.register("model.switch", "spy")
class Spy(attnlab.Switch):
    def note(self, hook, value, context):
        context.shared.setdefault("seen", []).append((hook, self.config.layer_index, context.layer, value.shape))
        assert context.tokens.shape == context.padding_mask.shape == (2, 5) and self.config.vocab_size == 11
        context.add_loss(torch.ones(()))
        self.shared = context.shared
        return value

    def embeddings(self, x, context): return self.note("embeddings", x, context)
    def queries(self, q, context): return self.note("queries", q, context)
    def keys(self, k, context): return self.note("keys", k, context)
    def values(self, v, context): return self.note("values", v, context)
    def scores(self, context): return 0 * self.note("scores", context.x, context).sum()
    def heads(self, y, context): return self.note("heads", y, context)
    def hidden(self, h, context): return self.note("hidden", h, context)
    def logits(self, logits, context): return self.note("logits", logits, context)
"""


def test_each_hook_gets_what_the_manual_says(plugin):
    model = built(plugin(SPY), "model=decoder", "model.spy=true", "model.kv_heads=2")
    model.losses = []
    logits = model.head(model(TOKENS))
    in_attention = [("queries", (2, 4, 5, 4)), ("keys", (2, 2, 5, 4)), ("values", (2, 2, 5, 4))]
    in_attention += [("scores", (2, 5, 16)), ("heads", (2, 5, 16))]
    assert model.decoder.switches[0].shared["seen"] == [
        ("embeddings", 0, 0, (2, 5, 16)),
        *((hook, layer, layer, shape) for layer in (0, 1) for hook, shape in in_attention),
        ("hidden", 0, 0, (2, 5, 16)),
        ("logits", 0, 0, (2, 5, 11)),
    ]
    assert len(model.losses) == 13
    plain = built("model=decoder", "model.kv_heads=2")
    torch.testing.assert_close(logits, plain.head(plain(TOKENS)))


@pytest.mark.slow
def test_a_switch_that_is_off_leaves_the_config_as_it_was(plugin):
    assert typed(plugin(SPY), "model.spy=false").model == typed().model
    with pytest.raises(attnlab.UserError, match=r"model\.spy=true has no effect"):
        typed(plugin(SPY), "model.spy=true", "model=lstm")


def test_an_option_of_a_switch_that_is_off_names_the_key_that_turns_it_on():
    with pytest.raises(attnlab.UserError, match=r"applies only to model\.z_loss=true"):
        typed(example("z_loss"), "model.z_weight=0.1")


def test_switches_run_in_one_order_however_their_files_are_named():
    files = [str(ROOT / "examples" / name) for name in ("z_loss.py", "multi_token.py")]
    for names in (files, files[::-1]):
        model = built(f"plugins={','.join(names)}", "model.z_loss=true", "model.multi_token=true", "model.softcap=5")
        assert list(model.switches) == ["softcap", "multi_token", "z_loss"]


@pytest.mark.parametrize(
    ("body", "arguments", "message"),
    [
        ("def value(self, v, context): return v", [], "`value` is not a hook.*Did you mean values"),
        ("def scores(self, context): return None", ["model.attention=linear"], "ignore the `scores` hook"),
        ("def values(self, v, context): v + 1", [], "Mine.values returned NoneType"),
    ],
)
def test_a_switch_that_cannot_act_is_refused(plugin, body, arguments, message):
    named = plugin(f'@attnlab.register("model.switch", "mine")\nclass Mine(attnlab.Switch):\n    {body}\n')
    with pytest.raises(attnlab.UserError, match=message):
        built(named, "model=decoder", "model.mine=true", *arguments)(TOKENS)


def test_a_switch_cannot_take_a_name_of_torchs_modules(plugin):
    with pytest.raises(attnlab.UserError, match="cannot be named half"):
        typed(plugin('@attnlab.register("model.switch", "half")\nclass Half(attnlab.Switch): ...'))


def test_logits_that_a_part_makes_for_itself_add_no_second_z_loss():
    files = [str(ROOT / "examples" / name) for name in ("z_loss.py", "multi_token.py")]
    model = built(f"plugins={','.join(files)}", "model=decoder", "model.z_loss=true", "model.multi_token=true")
    model.losses = []
    model.head(model(TOKENS))
    assert len(model.losses) == 2


@pytest.mark.slow
def test_a_bias_that_the_attention_drops_is_refused(plugin, train):
    named = plugin("""
        @attnlab.register("model.switch", "near")
        class Near(attnlab.Switch):
            def scores(self, context):
                return -torch.arange(context.positions[-1] + 1.0).flip(0)

        @attnlab.register("model.attention", "careless")
        class Careless(attnlab.Attention):
            def attend(self, q, k, v, visible, bias=None):
                return super().attend(q, k, v, visible)
    """)
    with pytest.raises(attnlab.UserError, match="`scores` hook of a switch has no effect"):
        train(named, "model=decoder", "model.near=true", "model.attention=careless")


def test_a_sublayer_that_applies_rope_in_another_file_keeps_it(plugin):
    plugin("def turn(x, context): return context.position_encoding.rotate(x, context.positions)", "turning.py")
    named = plugin("""
        import turning

        @attnlab.register("model.sublayers", "mine")
        class Mine(nn.Module):
            def __init__(self, config, causal): ...
    """)
    assert typed(named, "model=modern", "data=pydoc", "model.sublayers=mine+ffn").model.pe == "rope"


def test_a_pattern_gives_the_layers_its_values_in_turn():
    patterns = [
        "model.attention=window/window/full",
        "model.pe=rope/none",
        "model.sublayers=conv+attention/attention+ffn",
    ]
    model = built("model=decoder", "model.layers=4", *patterns)
    layers, rotated = model.decoder.blocks, []
    assert [isinstance(layer.self_attention.sublayer.variant, Window) for layer in layers] == [True, True, False, True]
    assert [hasattr(layer, "conv") for layer in layers] == [True, False, True, False]
    for layer in layers:
        layer.register_forward_hook(lambda _, inputs, y: rotated.append(type(inputs[1].position_encoding).__name__))
    model(TOKENS)
    assert rotated == ["Rotary", "NoPositions", "Rotary", "NoPositions"]


@pytest.mark.slow
def test_equal_patterns_are_one_config():
    assert typed("model.attention=full/full", "model.sublayers=attention+ffn/attention+ffn") == typed()
    assert typed("model.layers=4", "model.pe=rope/none/rope/none") == typed("model.layers=4", "model.pe=rope/none")
    assert typed("model.attention=full/window", "model.window=3").model.window == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model.attention=window/window/window/full", r"Set model\.layers=4"),
        ("model.attention=window/ful", "is not valid"),
        ("model.attention=full/", "is not valid"),
        ("model.pe=rope/sin", "must come first"),
        ("model.pe=rope model.attention=linear/full", "ignore the `rotate` hook"),
        ("model.pe=rope/none model.sublayers=conv+ffn/attention+ffn", "ignore the `rotate` hook"),
        ("model.attention=window/full model.sublayers=conv+ffn/attention+ffn", "only to layers without self-attention"),
    ],
)
def test_a_pattern_with_a_value_that_would_not_act_is_refused(arguments, message):
    with pytest.raises(attnlab.UserError, match=message):
        typed(*arguments.split())


@pytest.mark.slow
def test_keys_that_a_users_sublayer_makes_idle_are_not_recorded():
    delta = [example("gated_delta"), "data=pydoc", "model.sublayers=delta+ffn"]
    model = typed(*delta, "model=modern", "model.heads=2").model
    assert (model.qk_norm, model.pe, model.heads, model.norm_type) == (False, "none", 2, "rmsnorm")
    for key in ("model.qk_norm=true", "model.pe=rope", "model.kv_heads=2"):
        with pytest.raises(attnlab.UserError, match=f"{key} has no effect"):
            typed(*delta, key)


@pytest.mark.slow
def test_a_users_block_keeps_only_the_keys_that_it_follows():
    parallel = [example("parallel"), "model.block=parallel"]
    assert typed(*parallel, "model.norm=none").model.norm == "none"
    assert typed(*parallel, "model=paper_base").model.norm == "pre"
    for key in ("model.norm=post", "model.residual=false"):
        with pytest.raises(attnlab.UserError, match=f"{key} has no effect"):
            typed(*parallel, key)


@pytest.mark.slow
def test_a_whole_model_gets_the_keys_that_it_reads():
    gpt = [example("my_gpt"), "model=my_gpt"]
    config = typed(*gpt, "model.size=3", "model.max_positions=512")
    assert (config.task, config.model.layers, config.model.d_model, config.model.d_ff) == ("lm", 3, 96, 384)
    assert typed(*gpt, "data=copy").model.architecture == "my_gpt"
    for key in ("model.pe=rope", "model.dropout=0.3", "model.bias=false", "model.mup_width=64", "model.softcap=5.0"):
        with pytest.raises(attnlab.UserError, match=f"{key} has no effect.*my_gpt does not read it"):
            typed(*gpt, key)
    with pytest.raises(attnlab.UserError, match="cannot do task=translation"):
        typed(*gpt, "data=grammar", "task=translation")


@pytest.mark.parametrize(
    ("line", "applies"),
    [
        ("self.rate = cfg.dropout", True),
        ("self.kept, self.size = cfg, 1; self.rate = self.kept.dropout", True),
        ("self.rate = helper(settings=cfg)", True),
        ("self.rate = vars(cfg)['dropout']", True),
        ("self.rate = getattr(cfg, 'drop' + 'out')", True),
        ("self.dropout = nn.Dropout(0.5); self.rate = self.dropout.p", False),
        ("self.kept = cfg; self.rate = self.table.dropout", False),
        ("self.inner = Inner(cfg)", True),
        ("self.inner = Inner(OwnConfig(cfg.d_model))", False),
        ("self.width = elsewhere.width(cfg)", False),
        ("self.rate = elsewhere.rate(1, cfg)", True),
    ],
)
def test_a_key_applies_wherever_the_config_may_have_gone(plugin, line, applies):
    plugin("def width(config): return config.d_model\ndef rate(factor, c): return factor * c.dropout", "elsewhere.py")
    named = plugin(f"""
        import elsewhere

        class Inner(nn.Module):
            def __init__(self, config):
                self.config = config

            def forward(self, x):
                return F.dropout(x, self.config.dropout)

        def helper(settings):
            return settings.dropout

        @attnlab.register("model.architecture", "mine")
        class Mine(nn.Module):
            def __init__(self, cfg, vocab_size):
                super().__init__()
                {line}
    """)
    assert (compose_run([named, "model=mine", "model.dropout=0.3"]).model.dropout == 0.3) is applies


def test_a_whole_model_must_return_logits(plugin):
    named = plugin("""
        @attnlab.register("model.architecture", "mine")
        class Mine(nn.Embedding):
            def __init__(self, config, vocab_size):
                super().__init__(vocab_size, vocab_size)

            def forward(self, tokens):
                return super().forward(tokens), None
    """)
    with pytest.raises(attnlab.UserError, match=r"mine\.py, line 4.*returned a tuple.*only the logits"):
        build_model(compose_run([named, "model=mine"]).model, 11)(TOKENS)


@pytest.mark.filterwarnings("ignore:.*weight_norm")
@pytest.mark.parametrize("init", ["xavier", "normal", "zero_output", "everything"])
def test_a_start_that_a_constructor_set_is_kept_under_every_init(plugin, init):
    named = plugin("""
        @attnlab.register("model.init", "everything")
        def everything(module):
            for parameter in module.parameters(recurse=False):
                parameter.fill_(0.5)

        @attnlab.register("model.sublayers", "mine")
        class Mine(nn.Module):
            def __init__(self, config, causal):
                super().__init__()
                gate = nn.Linear(16, 16)
                gate.bias.data.fill_(-4)
                self.gate, self.output, self.other = gate, nn.Linear(16, 16), nn.Linear(16, 16)
                self.output.weight = nn.Parameter(torch.eye(16))
                self.copies = nn.ModuleList(map(__import__("copy").deepcopy, [nn.Linear(16, 16)] * 2))
                self.normed = nn.utils.weight_norm(nn.Linear(16, 16))
                self.decay = nn.Parameter(torch.tensor(0.9))
    """)
    own, default = (
        built(named, "model=decoder", "model.sublayers=mine", f"model.init={name}").decoder.blocks[1].mine.sublayer
        for name in (init, "pytorch")
    )
    assert (own.gate.bias == -4).all() and torch.equal(own.output.weight, torch.eye(16)) and own.decay == 0.9
    assert own.other.bias.std() == 0 < default.other.bias.std()  # the rest follows model.init
    assert own.copies[1].bias.std() == 0


def test_muon_leaves_the_head_of_a_whole_model_to_adamw():
    config = compose_run(
        [example("my_gpt"), "model=my_gpt", "model.d_model=16", "model.d_ff=11", "model.max_positions=512"]
    )
    model = build_model(config.model, 11)
    matrices = parameter_groups(model, config.optimizer)[0]
    hidden = {matrix for matrix, is_hidden in zip(matrices["params"], matrices["is_hidden"], strict=True) if is_hidden}
    assert hidden == {module.weight for module in model.network.blocks.modules() if isinstance(module, nn.Linear)}


@pytest.mark.slow
@pytest.mark.parametrize("task", ["classification", "masked_lm", "translation"])
def test_the_new_kinds_work_together_in_encoders_with_diagnostics(train, here, task):
    names = ("forgetting", "value_embedding", "z_loss", "sandwich", "looped", "differential")
    files = [str(ROOT / "examples" / f"{name}.py") for name in names]
    data = {"classification": [*colour_data(here, task), "model.pooling=cls"], "masked_lm": ["model=encoder"]}
    keys = ["model.forgetting=true", "model.value_embedding=true", "model.z_loss=true", "model.block=sandwich"]
    keys += ["model.stack=looped", "model.attention=differential", "model.pe=rope", "train.diagnostics=true"]
    made = train(f"plugins={','.join(files)}", *data.get(task, []), *keys)
    assert not any(record(made)["check"].values())
    last = history(made)[-1]
    assert last["auxiliary_loss"] > 0 and any(name.startswith("activation_rms/") for name in last)
    assert run("predict", [str(made.folder), "a red [MASK]", "--plugins", ",".join(files)]) == 0


@pytest.mark.slow
def test_a_whole_model_is_matched_through_its_keys(here, outputs):
    shutil.copy(ROOT / "examples" / "my_gpt.py", here)
    small = "model.d_model=16 model.layers=1 model.d_ff=256 train.max_steps=4 data.limit_train=200 data.limit_eval=12"
    table = attnlab.sweep(
        f"plugins=my_gpt.py model=decoder,my_gpt sweep.match=parameters seed=0 {small} {outputs}"
    ).table
    assert table["parameters"][1] == pytest.approx(table["parameters"][0], rel=0.02)


def test_an_example_is_copied_once_with_its_command(here, capsys):
    assert run("example", []) == 0 and "value_embedding" in capsys.readouterr().out
    assert run("example", ["value_embedding", "mine.py"]) == 0
    assert "-m plugins=mine.py model.value_embedding=false,true" in capsys.readouterr().out
    assert typed("plugins=mine.py", "model.value_embedding=true").model.value_embedding
    (here / "mine.py").write_text("edited", encoding="utf-8")
    assert run("example", ["looped", "mine.py"]) == run("example", ["loped"]) == 1
    assert (here / "mine.py").read_text(encoding="utf-8") == "edited"
