"""The parts of the page that are HTML. The templates escape every value, so labels and tokens stay text."""

from typing import Any
from uuid import uuid4

import streamlit as st
from jinja2 import Environment, PackageLoader, StrictUndefined

TEMPLATES = Environment(loader=PackageLoader("attnlab.app"), autoescape=True, undefined=StrictUndefined)


def show_html(template: str, **values: Any) -> None:
    st.html(TEMPLATES.get_template(template).render(values))


def scroll_to_latest() -> None:
    """Streamlit follows a growing page only while the reader is at its end. It runs a script only if that is new."""
    st.html(TEMPLATES.get_template("scroll.html").render(unique=uuid4()), unsafe_allow_javascript=True)
