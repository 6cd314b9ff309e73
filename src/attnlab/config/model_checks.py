"""`model.` keys that are each valid but cannot go together."""

from attnlab import registry
from attnlab.config.model import ATTENTION_HOOKS, HEADS, PER_LAYER, SELF_ATTENTION, TRANSFORMER, TWO_STACKS, ModelConfig
from attnlab.config.own_parts import keys_read_by_users
from attnlab.config.schema import RunConfig
from attnlab.errors import UserError, counted, suggest
from attnlab.registry import Part

SWITCH_HOOKS = ("embeddings", *ATTENTION_HOOKS, "hidden", "logits")


def check_model(config: RunConfig) -> None:
    _check_sizes(config)
    for switch in config.parts("model.switch"):
        _check_switch(switch, config)
    if TRANSFORMER.holds(config):
        _check_transformer(config)
    elif config.model.d_model % 2 and TWO_STACKS.holds(config):
        raise UserError(
            f"model.d_model={config.model.d_model} must be even, because each of the two directions of the LSTM "
            "encoder gets half of it."
        )


def _check_sizes(config: RunConfig) -> None:
    model = config.model
    has_heads = HEADS.holds(config) or "model.heads" in keys_read_by_users(config.plugin_parts)
    if has_heads and model.d_model % model.heads and not (model.d_k and model.d_v):
        raise UserError(
            f"model.heads={model.heads} does not divide model.d_model={model.d_model}. "
            f"Valid: {_divisors(model.d_model)}. Or set both model.d_k and model.d_v."
        )
    if model.kv_heads and model.heads % model.kv_heads:
        raise UserError(
            f"model.kv_heads={model.kv_heads} does not divide model.heads={model.heads}. "
            f"Valid: {_divisors(model.heads)}."
        )
    if model.max_positions and model.max_positions < config.data.max_length:
        raise UserError(
            f"data.max_length={config.data.max_length} is more than the model's {model.max_positions} learned "
            "positions. Lower it, or raise model.max_positions."
        )


def _check_switch(switch: Part, config: RunConfig) -> None:
    if not switch.is_builtin and not any(map(switch.overrides, SWITCH_HOOKS)):
        methods = [name for name, value in vars(switch.definition).items() if callable(value) and name[0] != "_"]
        if methods:
            raise UserError(
                f"{switch.file}, line {switch.line}: `{methods[0]}` is not a hook of a switch, so attnlab would never "
                f"call it. {suggest(methods[0], SWITCH_HOOKS)}"
            )
    without_scores = [part for part in config.parts("model.attention") if "bias" not in part.trait("position_hooks")]
    if switch.overrides("scores") and without_scores:
        raise UserError(
            f"{without_scores[0]} computes no matrix of attention scores, so it would ignore the `scores` hook of "
            f"model.{switch.name}. Choose another model.attention."
        )


def _check_transformer(config: RunConfig) -> None:
    model = config.model
    _check_patterns(config)
    _check_positions(config)
    if config.part("model.init").trait("needs_residual") and not model.residual:
        raise UserError(
            f"With model.init={model.init} and no residual connections, every layer outputs 0. "
            "Choose another model.init."
        )
    for part in config.parts("model.sublayers"):
        for key, limit in part.trait("at_most", {}).items():
            if getattr(model, key) > getattr(model, limit):
                raise UserError(
                    f"model.{key}={getattr(model, key)} is more than model.{limit}={getattr(model, limit)}. Lower it."
                )
    if model.mup_width:
        _check_mup(config)
    if not all(layer.sublayer_names for layer in model.every_layer()):
        raise UserError("With model.ffn=false, the layers would have no sublayer. Name another one in model.sublayers.")


def _check_patterns(config: RunConfig) -> None:
    """Each value of `a/b/c` must reach a layer that uses it."""
    model = config.model
    layers = model.every_layer()
    for name in PER_LAYER:
        values = model.layer_values(name)
        if not set(values) <= {getattr(layer, name) for layer in layers}:
            raise UserError(
                f"model.{name}={getattr(model, name)} has values for {len(values)} layers, but the model has "
                f"{counted(len(layers), 'layer')}. Set model.layers={len(values)} or more, or shorten the pattern."
            )
    attending = [layer for layer in layers if _attends(layer)]
    unused = [name for name in model.layer_values("attention") if all(layer.attention != name for layer in attending)]
    if attending and unused:
        raise UserError(
            f"model.attention={model.attention} gives {unused[0]} only to layers without self-attention "
            f"(model.sublayers={model.sublayers}). Change the order of one of the two patterns."
        )


def _attends(layer: ModelConfig) -> bool:
    return any(registry.find("model.sublayers", name).trait("attends") for name in layer.sublayer_names)


def _check_mup(config: RunConfig) -> None:
    """The rules differ between optimizers, and a wrong rule would give no sign."""
    for key in ("optimizer.name", "model.init"):
        if not config.part(key).trait("covers_mup"):
            valid = ", ".join(name for name, part in registry.parts(key).items() if part.trait("covers_mup"))
            raise UserError(f"model.mup_width has no scaling rule for {config.part(key)}. Valid: {valid}.")
    if config.model.qk_norm or not config.model.scale_scores:
        raise UserError(
            "model.mup_width divides attention scores by the width of a head, so it cannot be combined with "
            "model.scale_scores=false (which removes the division) or model.qk_norm=true (which would make attention "
            "almost uniform). Leave one of the keys out."
        )
    if config.optimizer.weight_decay and config.part("optimizer.name").trait("decays_in_gradient"):
        raise UserError(
            f"The weight decay of {config.part('optimizer.name')} does not transfer from one width to another. "
            "With model.mup_width, use optimizer=adamw or optimizer.weight_decay=0."
        )


def _check_positions(config: RunConfig) -> None:
    model = config.model
    schemes = config.parts("model.pe")
    for scheme in schemes:
        _check_even_width(scheme, model)
        if scheme.overrides("embed") and scheme is not schemes[0]:
            raise UserError(
                f"{scheme} acts once, before the first layer, so it must come first in model.pe={model.pe}."
            )
    has_own_sublayer = any(not part.is_builtin for part in config.parts("model.sublayers"))
    if has_own_sublayer and not SELF_ATTENTION.holds(config):
        return  # a user's sublayer may call the hooks itself, which the self-check finds out
    for scheme in schemes:
        attending = [layer for layer in model.every_layer() if layer.pe == scheme.name and _attends(layer)]
        if not attending:
            _check_hooks_are_called(scheme, f"model.sublayers={model.sublayers}", ())
        for layer in attending:
            attention = registry.find("model.attention", layer.attention)
            _check_hooks_are_called(scheme, str(attention), attention.trait("position_hooks"))


def _check_even_width(scheme: Part, model: ModelConfig) -> None:
    if scheme.trait("needs_even") == "d_model" and model.d_model % 2:
        raise UserError(
            f"model.d_model={model.d_model} must be even for {scheme}, which works on pairs of coordinates. "
            f"Use {model.d_model + 1}, or another model.pe."
        )
    if scheme.trait("needs_even") == "key_width" and model.key_width % 2:
        raise UserError(
            f"{scheme} rotates pairs of coordinates, so a head's width must be even, not {model.key_width}. "
            "Change model.heads or model.d_k."
        )


def _check_hooks_are_called(scheme: Part, cause: str, called: tuple[str, ...]) -> None:
    def ignored(part: Part) -> list[str]:
        return [hook for hook in ("rotate", "bias") if part.overrides(hook) and hook not in called]

    if ignored(scheme):
        valid = [name for name, part in registry.parts("model.pe").items() if not ignored(part)]
        raise UserError(
            f"{cause} computes no matrix of attention scores, so it would ignore the `{ignored(scheme)[0]}` hook of "
            f"{scheme}. Choose another model.pe. Valid: {', '.join(valid)}."
        )


def _divisors(number: int) -> str:
    return ", ".join(str(each) for each in range(1, min(number, 256) + 1) if number % each == 0)
