"""The inputs and their replies. Both go to `st.text`, so neither is read as Markdown or HTML."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import streamlit as st

from attnlab.app.decoding import Decoding
from attnlab.app.loading import in_use
from attnlab.app.markup import scroll_to_latest, show_html
from attnlab.app.run_picker import Choice
from attnlab.errors import UserError, counted
from attnlab.inference.predictor import Predictor
from attnlab.messages import warnings_kept
from attnlab.tasks.base import Prediction
from attnlab.tasks.lm import LanguageModelling


@dataclass
class Reply:
    folder: Path
    label: str
    decoding: str = ""
    opening: str = ""  # before a continuation, so that its leading space can be seen
    prediction: Prediction = field(default_factory=lambda: Prediction(""))
    warnings: list[str] = field(default_factory=list)
    error: str = ""
    is_whole: bool = False  # a click while it is being written stops it

    @property
    def text(self) -> str:
        ending = "…" if self.prediction.is_cut else ""
        return self.opening + self.prediction.text + ending


@dataclass(frozen=True)
class Turn:
    text: str
    replies: list[Reply]  # one for each run, side by side


def show_turn(turn: Turn) -> None:
    st.chat_message("user").text(turn.text)
    for column, reply in zip(st.columns(len(turn.replies)), turn.replies, strict=True):
        with column.chat_message("assistant"):
            show_html("label.html", label=reply.label)
            st.text(reply.text)
            _show_details(reply)


def answer(text: str, choices: list[Choice], decoding: Decoding, history: list[Turn]) -> None:
    """Shows the replies as they grow. They are in the history from the start, so a stopped one is kept."""
    replies = [Reply(choice.folder, choice.label) for choice in choices]
    history.append(Turn(text, replies))
    st.chat_message("user").text(text)
    scroll_to_latest()
    for column, choice, reply in zip(st.columns(len(replies)), choices, replies, strict=True):
        with column.chat_message("assistant"):
            show_html("label.html", label=reply.label)
            try:
                _write(reply, choice, text, decoding)
            except UserError as error:
                reply.error = str(error)
            _show_details(reply)
    scroll_to_latest()


def _write(reply: Reply, choice: Choice, text: str, decoding: Decoding) -> None:
    place = st.text("")
    if not choice.predictor:
        raise UserError(choice.problem)
    with in_use():
        reply.decoding = decoding.name(choice.predictor)
    with warnings_kept(reply.warnings):
        for prediction in _steps(choice.predictor, text, decoding):
            reply.prediction = prediction
            reply.opening = _opening(choice.predictor, text, prediction)
            place.text(reply.text)
    reply.is_whole = True


def _opening(predictor: Predictor, text: str, prediction: Prediction) -> str:
    """Some tokenizers leave out the space before the first word of a text, so it is decoded after the prompt."""
    if not isinstance(predictor.task, LanguageModelling):
        return ""
    tokenizer, first = predictor.task.tokenizer, list(prediction.ids or ())[:1]
    last = tokenizer.encode([text])[0][-1:]
    apart = tokenizer.decode(last) + " " + tokenizer.decode(first)
    return "… " if tokenizer.decode(last + first) == apart else "…"


def _steps(predictor: Predictor, text: str, decoding: Decoding) -> Iterator[Prediction]:
    """Where tabs take turns, a turn lasts for one step."""
    with in_use():
        steps = predictor.stream(text, decoding.of(predictor), decoding.seed)
    while True:
        with in_use():
            step = next(steps, None)
        if step is None:
            return
        yield step


def _show_details(reply: Reply) -> None:
    if reply.prediction.probabilities:
        show_html("probabilities.html", probabilities=reply.prediction.probabilities)
    for warning in reply.warnings:
        st.text(f"Warning: {warning}")
    if reply.error:
        st.text(f"Error: {reply.error}")
    facts = [reply.decoding] if reply.decoding else []
    if not reply.is_whole:
        facts.append("stopped")
    elif reply.prediction.is_cut:
        facts.append(f"cut at the limit of {counted(len(reply.prediction.ids or ()), 'token')}")
    elif not reply.prediction.text.strip():
        facts.append("empty output")
    if facts:
        st.caption(" · ".join(facts))
