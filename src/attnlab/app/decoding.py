"""Choosing how the runs decode."""

from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from attnlab.config.schema import ANSWERS, GENERATES, DecodeConfig
from attnlab.inference.predictor import Predictor

OWN = "the run's own"
CONTROLS = {"method": OWN, "top_p": 0.9, "temperature": 0.8, "seed": 0, "beam": 4, "longest": None}


@dataclass(frozen=True)
class Decoding:
    settings: dict[str, Any] = field(default_factory=dict)  # those that replace a run's own
    seed: int = 0

    def of(self, predictor: Predictor) -> DecodeConfig:
        return predictor.decoding(self.settings if GENERATES.holds(predictor.config) else {})

    def name(self, predictor: Predictor) -> str:
        """What this run really uses. Empty for a run that generates nothing."""
        if not GENERATES.holds(predictor.config):
            return ""
        decode = self.of(predictor)
        if not decode.temperature:
            return f"beam {decode.beam}" if decode.beam > 1 else "greedy"
        facts = [f"temperature {decode.temperature:g}"]
        if decode.top_k:
            facts.append(f"top-k {decode.top_k}")
        if decode.top_p < 1:
            facts.append(f"top-p {decode.top_p:g}")
        return ", ".join([*facts, f"seed {self.seed}"])


def keep_controls() -> None:
    """Streamlit forgets the value of a control that is hidden for a moment, unless the page sets it again."""
    for key, default in CONTROLS.items():
        st.session_state[key] = st.session_state.get(key, default)


def choose_decoding(predictors: list[Predictor]) -> Decoding:
    writers = [predictor.config for predictor in predictors if GENERATES.holds(predictor.config)]
    if not writers:
        st.caption("There are no decoding settings, because none of the chosen runs generates text.")
        return Decoding()
    methods = [OWN, "greedy", "top-p"]
    if all(map(ANSWERS.holds, writers)):
        methods.append("beam")
    if st.session_state["method"] not in methods:
        st.session_state["method"] = OWN
    method = st.radio("Decoding", methods, key="method")
    settings: dict[str, Any] = {"beam": 1} if method == "greedy" else {}
    if method == "top-p":
        settings["top_p"] = st.slider("Top-p", 0.05, 1.0, step=0.05, key="top_p")
        settings["temperature"] = st.slider("Temperature", 0.1, 2.0, step=0.1, key="temperature")
    if method == "beam":
        settings["beam"] = st.slider("Beam width", 2, 16, key="beam")
    if method == "top-p" or (method == OWN and any(config.decode.temperature for config in writers)):
        st.number_input("Seed", 0, 2**32 - 1, key="seed", help="The same seed gives the same output.")
    longest = st.number_input("Longest output, in tokens", 1, 2000, None, key="longest", placeholder="The run's own")
    return Decoding(settings | {"max_new_tokens": longest}, st.session_state["seed"])
