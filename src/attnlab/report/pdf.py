"""Compiling a report with XeLaTeX."""

import logging
import re
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from attnlab.errors import UserError
from attnlab.files import write_atomically

log = logging.getLogger(__name__)

XELATEX = ["xelatex", "-interaction=nonstopmode", "-halt-on-error", "-file-line-error", "-no-shell-escape"]
PASSES = [["-no-pdf"], ["-no-pdf"], []]  # the contents move the pages that they list, so two are not enough
INSTALL = """\
  Debian, Ubuntu:  sudo apt install texlive-xetex texlive-lang-chinese texlive-latex-recommended \
texlive-fonts-recommended lmodern fonts-wqy-microhei
  macOS:           MacTeX (https://tug.org/mactex/)
  Windows:         TeX Live (https://tug.org/texlive/)
Or zip the folder, upload it to Overleaf, and choose XeLaTeX as its compiler."""


def compile_pdf(folder: Path) -> Path | None:
    """None if XeLaTeX is missing."""
    pdf = folder / "report.pdf"
    outdated = f"{pdf} is an older version. " if pdf.exists() else ""
    if not shutil.which("xelatex"):
        log.warning("XeLaTeX is not installed, so no PDF was made. %sTo install it:\n%s", outdated, INSTALL)
        return None
    with TemporaryDirectory() as scratch:  # a failed pass would leave files that break the next one
        for flags in PASSES:
            command = [*XELATEX, *flags, f"-output-directory={scratch}", "report.tex"]
            done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
            if done.returncode:
                raise UserError(f"XeLaTeX stopped in {folder}. {outdated}{_failure(done.stdout + done.stderr)}")
        _warn(Path(scratch, "report.log").read_text(encoding="utf-8", errors="replace"))
        write_atomically(pdf, Path(scratch, "report.pdf").read_bytes())
    return pdf


def _failure(output: bytes) -> str:
    text = output.decode(errors="replace")
    error = re.search(r"^(!|\S+:\d+:) .*(\n.*){0,4}", text, re.MULTILINE)
    cause = (error[0] if error else text[-400:]).strip()
    if re.search(r"\.(sty|cls)' not found|fontspec Error", cause):
        return f"A package or font is missing:\n{cause}\nTo install all that the report needs:\n{INSTALL}"
    return (
        "Correct this error and repeat the command. "
        f"In LaTeX text, the signs % & _ # $ must be written as \\% \\& \\_ \\# \\$:\n{cause}"
    )


def _warn(transcript: str) -> None:
    """Of what XeLaTeX passes over, though a reader would not."""
    missing = sorted(set(re.findall(r"Missing character: There is no (\S+)", transcript)))
    if missing:
        log.warning(
            "The fonts lack %s, so the PDF has gaps. In report.tex, name a font that has them with "
            "\\setmainfont or \\setCJKmainfont.",
            " ".join(missing[:20]),
        )
    unknown = sorted(set(re.findall(r"(?:Reference|Citation) `(.*?)' on page", transcript)))
    if unknown:
        log.warning(
            "The text refers to %s, which the report does not contain. The PDF shows ?? there.", ", ".join(unknown)
        )
