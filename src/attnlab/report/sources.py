"""Which files of a report's folder belong to the report. The others, such as notes and logs, are the user's own."""

import re
from pathlib import Path

from attnlab.report.folder import Folder

TEXTS = (".tex", ".sty", ".cls", ".bib", ".bst")
# LaTeX finds these from a name without its suffix.
IMPLIED = (*TEXTS, ".pdf", ".png", ".jpg", ".jpeg", ".eps", ".ttf", ".otf")
BY_PRODUCTS = r"report\.(pdf|aux|log|out|toc|xdv|fls|blg|bbl|fdb_latexmk|synctex\.gz)|.*\.(new|edited)-\d+"


def sort_files(folder: Folder) -> tuple[list[Path], list[Path]]:
    """The files that attnlab wrote or that the report's text names, and the other files that the user put there."""
    paths = [path.relative_to(folder.path) for path in sorted(folder.path.rglob("*")) if path.is_file()]
    visible = [path for path in paths if not any(part.startswith(".") for part in path.parts)]
    others = [path for path in visible if not re.fullmatch(BY_PRODUCTS, path.name)]
    sources: list[Path] = []
    found = [path for path in others if path.as_posix() in folder.generated.sums]
    while found:
        sources += found
        others = [path for path in others if path not in found]
        names = {name for path in found if path.suffix in TEXTS for name in _names_in(folder.path / path)}
        found = [path for path in others if path.name in names or (path.suffix in IMPLIED and path.stem in names)]
    return sources, others


def _names_in(source: Path) -> list[str]:
    """The last name in each argument of a command, outside comments."""
    text = re.sub(r"(?<!\\)%.*", "", source.read_text("utf-8", "replace"))
    return [name.strip() for name in re.findall(r"(?<=[{,/=])[^{},/=\[\]]+(?=[},\]])", text)]
