"""Choosing one run, or two to compare. A choice changes only when the user changes it."""

from dataclasses import dataclass
from pathlib import Path

import streamlit as st

from attnlab.app.loading import load
from attnlab.app.notices import show_problem
from attnlab.app.run_labels import run_labels
from attnlab.errors import UserError
from attnlab.inference.predictor import Predictor
from attnlab.model.inspection import count_parameters
from attnlab.runs.origin import finished_runs

PICKERS = {"run": "Run", "other": "Compare with"}


@dataclass(frozen=True)
class Choice:
    folder: Path
    label: str
    predictor: Predictor | None = None
    problem: str = ""  # why there is no predictor


def choose_runs(named: str | None, output_dir: str, device: str) -> list[Choice]:
    """On offer are the run on the command line and the finished runs, the newest first."""
    present = [Path(named)] if named else []
    present += [folder.resolve() for folder in finished_runs(output_dir)]
    chosen: dict[str, Path | None] = st.session_state.setdefault("chosen", dict.fromkeys(PICKERS))
    chosen["run"] = chosen["run"] or next(iter(present), None)
    if not chosen["run"]:
        return []
    labels = run_labels(list(dict.fromkeys([*present, *filter(None, chosen.values())])))
    # Beside each other, two runs are known by what differs between them, and not from the other runs.
    pair = list(dict.fromkeys(filter(None, chosen.values())))
    reply_labels = run_labels(pair) if len(pair) > 1 else labels
    choices = []
    for (key, title), column in zip(PICKERS.items(), st.columns(len(PICKERS)), strict=True):
        # The widget knows a run by its label, which changes when runs come and go. So `chosen` is what counts.
        folder = chosen[key]
        st.session_state[key] = folder
        with column:
            st.selectbox(
                title,
                list(labels),
                0 if key == "run" else None,
                labels.__getitem__,
                key=key,
                on_change=lambda key=key: chosen.update({key: st.session_state[key]}),
                placeholder="A second run, whose answers are shown beside those of the first",
            )
            if folder:
                choices.append(_opened(folder, reply_labels[folder], device))
    return choices


def _opened(folder: Path, label: str, device: str) -> Choice:
    try:
        predictor = load(folder, device)
    except (UserError, OSError) as error:
        show_problem(str(error))
        return Choice(folder, label, problem=str(error))
    record = predictor.stored.record or {}
    scores = record.get("metrics", {}).get("validation", {})
    for notice in predictor.notices:
        st.text(f"Warning: {notice}")
    with st.expander("About this run"):
        st.text(f"{label}\n{folder.name}\n{count_parameters(predictor.model):,} parameters")
        st.text("\n".join(f"validation {name} {value:.4g}" for name, value in scores.items() if value is not None))
        st.text("\n".join(record.get("overrides", [])))
    return Choice(folder, label, predictor)
