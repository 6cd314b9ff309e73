"""`data.tokenizer_file`: a tokenizer.json from elsewhere, with whatever the run needs added to it."""

import json
from pathlib import Path
from typing import Any

import tokenizers
from tokenizers import decoders

from attnlab.config.schema import RunConfig
from attnlab.data.tokenizer import ADDED, Tokenizer
from attnlab.errors import UserError
from attnlab.runs.origin import find_model
from attnlab.runs.records import TOKENIZER

MOST_BYTES = 200_000_000


def supplied_tokenizer(config: RunConfig) -> str | None:
    """The content of the run's tokenizer.json. None if the run has no `data.tokenizer_file`."""
    name = config.data.tokenizer_file
    if name is None:
        return None
    earlier = config.init_from or config.distill.teacher
    if earlier:  # the key is that run's, and its file may be gone
        return (find_model(earlier, config.output_dir).folder / TOKENIZER).read_text(encoding="utf-8")
    inner = _read(name)
    if inner.decoder is None:
        _add_decoder(inner)
    given = Tokenizer(inner.to_str())
    is_encoder = config.model.architecture == "encoder"
    needs_padding = is_encoder or config.has_source
    if needs_padding and not given.has_padding:
        inner.add_special_tokens([ADDED["pad"]])
    if is_encoder and given.mask < 0:
        inner.add_special_tokens([ADDED["mask"]])
    if not is_encoder and given.end < 0:
        inner.add_special_tokens([ADDED["end"]])  # it also starts a target, and separates a question from its answer
    saved = json.loads(inner.to_str())
    if saved["model"].get("dropout"):  # it takes no seed
        saved["model"]["dropout"] = None
    if needs_padding:
        _swap_with_first(saved, Tokenizer(inner.to_str()).pad)
    # In the library's order, so that a run's stored copy gives the same id as the file that it was made from.
    ordered = tokenizers.Tokenizer.from_str(json.dumps(saved)).to_str()
    return json.dumps(json.loads(ordered), ensure_ascii=False)


def _read(name: str) -> tokenizers.Tokenizer:
    path = Path(name).expanduser()
    if not path.is_file() or path.stat().st_size > MOST_BYTES:
        raise UserError(
            f"data.tokenizer_file={name} is not a file of at most {MOST_BYTES:,} bytes (looked for {path.absolute()}). "
            "Give the path of a tokenizer.json."
        )
    try:
        inner = tokenizers.Tokenizer.from_str(path.read_text(encoding="utf-8-sig"))
    except Exception as error:  # the library raises nothing narrower
        raise UserError(
            f"data.tokenizer_file={name} is not a tokenizer.json of the `tokenizers` library ({error}). "
            "Write one with `tokenizer.save`, or with `save_pretrained` of `transformers`."
        ) from error
    if not inner.get_vocab_size(with_added_tokens=False):
        raise UserError(f"data.tokenizer_file={name} has no vocabulary. Train the tokenizer before you save it.")
    return inner


def _add_decoder(inner: tokenizers.Tokenizer) -> None:
    """The library leaves it out unless it is asked for. Without one, tokens are taken for words."""
    saved = json.loads(inner.to_str())
    model, splitter = saved["model"], json.dumps(saved["pre_tokenizer"])
    if '"ByteLevel"' in splitter:
        inner.decoder = decoders.ByteLevel()
    elif '"Metaspace"' in splitter:
        inner.decoder = decoders.Metaspace()
    elif model.get("continuing_subword_prefix"):
        inner.decoder = decoders.WordPiece(model["continuing_subword_prefix"])
    elif model.get("end_of_word_suffix"):
        inner.decoder = decoders.BPEDecoder(model["end_of_word_suffix"])
    elif saved["pre_tokenizer"] is None:
        inner.decoder = decoders.Fuse()


def _swap_with_first(saved: dict[str, Any], pad: int) -> None:
    """An encoder takes the id 0 for padding. So the padding token changes places with the token that has this id."""
    if pad == 0:
        return
    swapped = {0: pad, pad: 0}
    model, added = saved["model"], sorted(saved["added_tokens"], key=lambda token: token["id"])
    vocabulary = model["vocab"]
    # The library keeps an added token's id only if the token is in the vocabulary too.
    if isinstance(vocabulary, list):  # Unigram: [token, score], in the order of the ids
        vocabulary += [[token["content"], 0.0] for token in added if token["id"] >= len(vocabulary)]
        vocabulary[0], vocabulary[pad] = vocabulary[pad], vocabulary[0]
        model["unk_id"] = swapped.get(model["unk_id"], model["unk_id"])
    else:
        vocabulary |= {token["content"]: token["id"] for token in added}
        model["vocab"] = {token: swapped.get(index, index) for token, index in vocabulary.items()}
    for token in added:
        token["id"] = swapped.get(token["id"], token["id"])
    saved["post_processor"] = saved["padding"] = None  # they name the old ids, and attnlab uses neither
