"""The chat page. Streamlit runs this file from top to bottom after every click."""

import sys

import streamlit as st

from attnlab.app.attention_view import show_attention
from attnlab.app.conversation import Turn, answer, show_turn
from attnlab.app.decoding import choose_decoding, keep_controls
from attnlab.app.markup import scroll_to_latest, show_html
from attnlab.app.notices import problems_shown
from attnlab.app.run_picker import choose_runs
from attnlab.cli.chat import parser
from attnlab.config.overrides import command_line, written
from attnlab.messages import invocation

PROMPTS = {
    "translation": "A sentence to translate",
    "summarization": "A text to summarise",
    "lm": "A text to continue",
    "masked_lm": "A text with [MASK] in it",
    "classification": "A text to classify",
    "qa": "A question",
}


def main() -> None:
    options = parser().parse_args(sys.argv[1:])
    show_html("style.html")
    keep_controls()
    st.subheader("attnlab", anchor=False)
    choices = choose_runs(options.run, options.output_dir, options.device)
    if not choices:
        st.text(f"There is no finished run in {options.output_dir}. Train one, then reload this page:")
        st.code(_first_command(options.output_dir), language=None, wrap_lines=True)
        return
    predictors = [choice.predictor for choice in choices if choice.predictor]
    history: list[Turn] = st.session_state.setdefault("history", [])
    with st.sidebar:
        decoding = choose_decoding(predictors)
        st.button("Clear the history", on_click=history.clear)

    st.caption("Each input is answered separately: the model does not see the history.")
    text = st.chat_input(PROMPTS.get(predictors[0].config.task if predictors else "", "A text"), key="input")
    if st.session_state.get("again") and history:
        text = history[-1].text
    probes = predictors[0].config.corpus.probes if predictors else ()
    if probes and not history and not text:
        st.text("\n".join(["For example:", *map(predictors[0].task.as_probe, probes)]))
    for turn in history:
        show_turn(turn)
    if text and text.strip():
        answer(text, choices, decoding, history)
    elif text:
        st.info("The input is blank. Type some text first.")
        scroll_to_latest()
    if history:
        st.button("Send the last input again", key="again")
        if st.toggle("Show the attention for the last input", key="attention"):
            show_attention(history[-1], options.device)


def _first_command(output_dir: str) -> str:
    is_usual = output_dir == parser().get_default("output_dir")
    return command_line(invocation("train"), [] if is_usual else [f"output_dir={written(output_dir)}"])


if __name__ == "__main__":
    st.set_page_config("attnlab", layout="wide")
    with problems_shown():
        main()
