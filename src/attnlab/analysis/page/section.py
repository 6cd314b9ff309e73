"""One comparison in words, ready for the terminal, the page and Markdown alike."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from attnlab.analysis.compare.comparison import ComparedRows, Row
from attnlab.analysis.compare.pooling import grouped
from attnlab.analysis.page.edits import Edit
from attnlab.analysis.tables import findings
from attnlab.analysis.tables.advice import Advice, advice, before_adding, to_repeat
from attnlab.analysis.tables.ladder_command import ladder_command
from attnlab.analysis.tables.notes import notes
from attnlab.analysis.tables.tables import Table, tables
from attnlab.analysis.tables.wording import Message

if TYPE_CHECKING:
    from attnlab.analysis.plots.earlier import EarlierPlots
    from attnlab.analysis.plots.plots import Plot

HEADLINES = ("sees the future", "ladder", "winner", "tied", "score", "nothing", "ahead but diverged")
VERDICTS_FIRST = ("better", "equivalent", "worse", "unclear")


@dataclass
class PageSection:
    comparison: ComparedRows
    title: str
    question: str
    findings: list[str]
    headlines: list[str]  # those of the findings that say who won
    tables: list[Table]  # the scores come first
    notes: list[str]
    advice: str
    advised_commands: list[str]
    commands: list[str]
    ladder_advice: str  # empty without a ladder command
    ladder_command: str
    obstacles: list[str]  # why `commands` would not plan exactly these runs
    plots: list["Plot"] = field(default_factory=list)
    samples: Table | None = None
    edits: list[Edit] = field(default_factory=list)  # only on the page

    @property
    def name(self) -> str:
        return self.comparison.name

    @property
    def baselines(self) -> list[str]:
        return list(dict.fromkeys(row.baseline.name for row in self.comparison.rows if row.baseline))

    @property
    def by_verdict(self) -> list[list[Row]]:
        rows = [row for row in self.comparison.rows if row.verdict not in ("", "baseline")]
        rows.sort(key=lambda row: (*VERDICTS_FIRST, row.verdict).index(row.verdict))
        return grouped(rows, lambda row: row.verdict)


def make_section(comparison: ComparedRows, with_plots: bool, earlier: "EarlierPlots | None" = None) -> PageSection:
    advised = advice(comparison) or Advice([], [])
    found = findings.findings(comparison)
    repeat = to_repeat(comparison)
    ladder = ladder_command(comparison)
    about_ladder = [*before_adding(comparison), Message("advice.ladder")] if ladder else []
    section = PageSection(
        comparison,
        title=findings.title(comparison).say(),
        question=comparison.question,
        findings=[finding.say() for finding in found],
        headlines=[finding.say() for finding in found if finding.key.removeprefix("finding.") in HEADLINES],
        tables=tables(comparison),
        notes=[note.say() for note in notes(comparison)],
        advice=" ".join(sentence.say() for sentence in advised.sentences),
        advised_commands=advised.commands,
        commands=repeat.commands,
        ladder_advice=" ".join(sentence.say() for sentence in about_ladder),
        ladder_command=ladder,
        obstacles=[obstacle.say() for obstacle in repeat.sentences],
    )
    if with_plots and comparison.runs:
        from attnlab.analysis.plots.plots import plots  # here, so that tables alone never wait for matplotlib
        from attnlab.analysis.plots.probes import sample_table

        section.plots = earlier.plots(comparison) if earlier else plots(comparison)
        section.samples = sample_table(comparison)
    return section
