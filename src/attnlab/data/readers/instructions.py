"""The layouts of instruction-tuning and reading-comprehension data -> one flat record per example."""

from collections.abc import Iterator
from typing import Any

from attnlab.data.readers.columns import JOINT, cell_text, plain

Record = dict[str, Any]
NESTED = ("paragraphs", "qas", "instances")  # SQuAD, MRQA and Self-Instruct keep their examples in lists
CONVERSATIONS = ("messages", "conversations", "conversation", "chosen")
ROLES, CONTENTS = ("role", "from", "speaker"), ("content", "value", "text")
ASSISTANTS = ("assistant", "gpt", "chatgpt", "bot", "model", "bard", "bing")
SYSTEM = ("system", "system_prompt", "system_message")
QUESTIONS = ("instruction", "question", "prompt", "query")


def examples_in(record: Record, as_text: bool) -> Iterator[Record]:
    """`as_text` gives a conversation as one text, for a language model."""
    if not any(isinstance(value, list) for value in record.values()):
        yield record
        return
    nested = next((name for name in NESTED if _is_list_of(record.get(name), dict)), None)
    if nested:
        outer = {key: value for key, value in record.items() if key != nested}
        for inner in record[nested]:
            yield from examples_in(outer | inner, as_text)
        return
    turns = _turns(record)
    if turns:
        yield from _conversation(record, turns, as_text)
    else:
        yield record


def _conversation(record: Record, turns: list[tuple[bool, str]], as_text: bool) -> Iterator[Record]:
    rest = {key: value for key, value in record.items() if not isinstance(value, list) and key not in SYSTEM}
    texts = [text for _, text in turns]
    if as_text:
        yield rest | {"text": JOINT.join(texts) + JOINT}
        return
    # Each reply is an example, and its input is all that was said before it. No reply gives an empty target.
    replies = [number for number, (is_reply, _) in enumerate(turns) if is_reply] or [len(turns)]
    for number in replies:
        reply = texts[number] if number < len(texts) else ""
        yield rest | {"instruction": JOINT.join(filter(None, texts[:number])), "output": reply}


def instruction_fields(names: list[str], inputs: list[str]) -> list[str]:
    """The fields that together are the input, in reading order. Empty if the table is of another kind.

    `inputs` are the other columns to which an instruction applies.
    """
    known = set(map(plain, names))
    if "instruction" in known:
        return [*SYSTEM, "history", "instruction", *inputs, "input", "context"]
    asks = [name for name in QUESTIONS if name in known]
    if len(asks) == 1 and known & {*SYSTEM, "history", "input"}:
        return [*SYSTEM, "history", asks[0], "input"]
    if not asks and "input" in known and known & {*SYSTEM, "history"}:
        return [*SYSTEM, "history", "input"]
    return []


def adds_to_instruction(sample: list[Record], name: str) -> bool:
    """Not so for a column that names the rows' origin, or repeats the instruction.

    Alpaca's `text` is the whole example in a template, so reading it would give the answer away.
    """
    records = [{plain(key): str(value or "").strip() for key, value in record.items()} for record in sample]
    pairs = [(record.get("instruction", ""), record[name]) for record in records if record.get(name)]
    copies = sum(bool(asked) and (asked.split(JOINT)[0] in text or text in asked) for asked, text in pairs)
    instructions, texts = {asked for asked, _ in pairs}, {text for _, text in pairs}
    return not pairs or (2 * copies <= len(pairs) and 2 * len(texts) > len(instructions))


def with_instruction(record: Record, fields: list[str]) -> Record:
    """The record with these fields joined under the name `instruction`. Raises TypeError if one is not text."""
    found = {plain(name): value for name, value in record.items()}
    parts = [text.strip() for name in fields for text in _texts(found.get(name))]
    rest = {name: value for name, value in record.items() if plain(name) not in fields}
    return {"instruction": JOINT.join(part for part in parts if part and part != "<noinput>")} | rest


def _texts(value: Any) -> list[str]:
    return [text for item in value for text in _texts(item)] if isinstance(value, list) else [cell_text(value)]


def _is_list_of(value: Any, kind: type) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, kind) for item in value)


def _turns(record: Record) -> list[tuple[bool, str]]:
    """Whether the assistant speaks, and the text."""
    name = next((name for name in (*CONVERSATIONS, "completion") if isinstance(record.get(name), list)), None)
    if name is None:
        return []
    messages, prompt = record[name], record.get("prompt")
    if name in CONVERSATIONS[:3] and _is_list_of(messages, str):  # the speakers take turns
        return [(number % 2 == 1, text) for number, text in enumerate(messages)]
    if not _is_list_of(messages, dict):
        return []
    turns = [turn for message in messages for turn in _message(message)]
    if turns and turns[0][0]:  # only the reply is listed here
        asked = prompt if isinstance(prompt, list) else [{"role": "user", "content": prompt}]
        turns = [turn for message in asked if isinstance(message, dict) for turn in _message(message)] + turns
    system = [(False, text) for text in map(record.get, SYSTEM) if isinstance(text, str) and text]
    return system + turns if turns else []


def _message(message: Record) -> list[tuple[bool, str]]:
    role, content = (next((message[key] for key in keys if key in message), None) for keys in (ROLES, CONTENTS))
    if role is None:  # a whole exchange in one item
        keys = ("system", "human", "user", "input", "assistant", "output")
        return [(key in keys[4:], str(message[key]).strip()) for key in keys if message.get(key)]
    if isinstance(content, list):  # in parts, of which some may be pictures
        content = "\n".join(str(part.get("text") or "") if isinstance(part, dict) else str(part) for part in content)
    return [(plain(str(role)) in ASSISTANTS, "" if content is None else str(content).strip())]
