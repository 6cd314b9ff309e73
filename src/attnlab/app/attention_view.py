"""The heat map of one layer and head, for each reply to an input. It scrolls, so its tokens never shrink."""

import streamlit as st

from attnlab.app.conversation import Reply, Turn
from attnlab.app.loading import in_use, load
from attnlab.app.markup import show_html
from attnlab.app.notices import problems_shown
from attnlab.tasks.probes import NO_MAPS

MOST_CELLS = 10_000  # a browser draws more only slowly, so a longer map is shown in parts


def show_attention(turn: Turn, device: str) -> None:
    st.caption("Each row shows the attention weights of one token, which sum to 1. A darker cell has more weight.")
    for side, column in enumerate(st.columns(len(turn.replies))):
        with column, problems_shown():
            show_html("label.html", label=turn.replies[side].label)
            _show_map(turn.text, turn.replies[side], device, side)


def _show_map(text: str, reply: Reply, device: str, side: int) -> None:
    predictor = load(reply.folder, device)
    with in_use():
        maps = predictor.attention(text, reply.prediction)
    if not maps:
        st.text(NO_MAPS)
        return
    kind_column, layer_column, head_column = st.columns(3)
    kind = kind_column.selectbox("Attention", list(reversed(maps)), key=f"kind_{side}")
    chosen = maps[kind]
    _, heads, height, width = chosen.weights.shape
    layer = layer_column.selectbox("Layer", chosen.layers, key=f"layer_{side}")
    head = head_column.selectbox("Head", range(1, heads + 1), key=f"head_{side}")
    rows = list(zip(chosen.queries, chosen.weights[chosen.layers.index(layer), head - 1].tolist(), strict=True))
    size = max(1, MOST_CELLS // width)
    if height > size:
        parts = {f"{at + 1} to {min(at + size, height)}": rows[at : at + size] for at in range(0, height, size)}
        rows = parts[st.selectbox(f"Rows, of {height}", list(parts), key=f"rows_{side}")]
    show_html("attention.html", keys=chosen.keys, rows=rows)
