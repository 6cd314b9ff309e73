"""The tokenizer's files, and the settings with which `generate` writes what attnlab writes."""

import json
from typing import Any

import tokenizers
from tokenizers import decoders, processors

from attnlab.data.tokenizer import JOIN, NO_SPACE
from attnlab.errors import UserError
from attnlab.tasks.answering import Answering
from attnlab.tasks.base import Task


def tokenizer_files(task: Task) -> dict[str, Any]:
    ours = task.tokenizer
    theirs = tokenizers.Tokenizer.from_str(ours.saved)
    theirs.no_truncation()
    theirs.no_padding()
    if theirs.token_to_id(JOIN) is not None:
        raise UserError(
            "This run cannot be exported. With data.tokenizer=word, it has tokens for unusual spacing, which only "
            "attnlab can turn back into text. Train it with data.tokenizer=bpe."
        )
    if theirs.decoder is None:  # words: join them with spaces, then take out those before punctuation
        join = decoders.WordPiece(prefix="\0", cleanup=False)
        close_up = decoders.Replace(tokenizers.Regex(NO_SPACE.pattern), "")
        theirs.decoder = decoders.Sequence([join, decoders.Fuse(), close_up])
    roles = {"pad": ours.pad, "unk": ours.unknown, "bos": ours.bos, "eos": ours.end, "sep": ours.sep}
    names = {f"{role}_token": theirs.id_to_token(index) for role, index in roles.items() if index >= 0}
    if isinstance(task, Answering):  # the model has learnt to answer after `question [SEP]`
        separator = names["sep_token"]
        theirs.post_processor = processors.TemplateProcessing(["$A", separator], special_tokens=[(separator, ours.sep)])
    settings = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "model_input_names": ["input_ids", "attention_mask"],
        "model_max_length": task.longest_input,
        "padding_side": "left",
        "split_special_tokens": ours.is_ours,  # "[END]" in a user's text stays text
        "clean_up_tokenization_spaces": False,
    }
    return {"tokenizer.json": json.loads(theirs.to_str()), "tokenizer_config.json": settings | names}


def generation_settings(task: Task) -> dict[str, Any]:
    tokenizer = task.tokenizer
    banned = task.banned if isinstance(task, Answering) else sorted(tokenizer.never_written)
    ids = {"pad_token_id": tokenizer.pad, "bos_token_id": tokenizer.bos, "eos_token_id": tokenizer.end}
    return ids | ({"suppress_tokens": banned} if banned else {})
