"""The inputs and their replies. Both go to `st.text`, so neither is read as Markdown or HTML."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import streamlit as st

from attnlab.app.decoding import Decoding
from attnlab.app.loading import in_use
from attnlab.app.markup import show_html
from attnlab.app.run_picker import Choice
from attnlab.errors import UserError
from attnlab.inference.predictor import Predictor
from attnlab.messages import warnings_kept
from attnlab.tasks.base import Prediction


@dataclass
class Reply:
    folder: Path
    label: str
    decoding: str = ""
    prediction: Prediction = field(default_factory=lambda: Prediction(""))
    warnings: list[str] = field(default_factory=list)
    error: str = ""
    is_whole: bool = False  # a click while it is being written stops it


@dataclass(frozen=True)
class Turn:
    text: str
    replies: list[Reply]  # one for each run, side by side


def show_turn(turn: Turn) -> None:
    st.chat_message("user").text(turn.text)
    for column, reply in zip(st.columns(len(turn.replies)), turn.replies, strict=True):
        with column.chat_message("assistant"):
            show_html("label.html", label=reply.label)
            st.text(reply.prediction.text)
            _show_details(reply)


def answer(text: str, choices: list[Choice], decoding: Decoding, history: list[Turn]) -> None:
    """Shows the replies as they grow. They are in the history from the start, so a stopped one is kept."""
    replies = [Reply(choice.folder, choice.label) for choice in choices]
    history.append(Turn(text, replies))
    st.chat_message("user").text(text)
    for column, choice, reply in zip(st.columns(len(replies)), choices, replies, strict=True):
        with column.chat_message("assistant"):
            show_html("label.html", label=reply.label)
            try:
                _write(reply, choice, text, decoding)
            except UserError as error:
                reply.error = str(error)
            _show_details(reply)


def _write(reply: Reply, choice: Choice, text: str, decoding: Decoding) -> None:
    place = st.text("")
    if not choice.predictor:
        raise UserError(choice.problem)
    with in_use():
        reply.decoding = decoding.name(choice.predictor)
    with warnings_kept(reply.warnings):
        for prediction in _steps(choice.predictor, text, decoding):
            reply.prediction = prediction
            place.text(prediction.text)
    reply.is_whole = True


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
    elif not reply.prediction.text.strip():
        facts.append("empty output")
    if facts:
        st.caption(" · ".join(facts))
