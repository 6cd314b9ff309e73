"""Which comparisons a report covers, and what it shows of each."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

from attnlab.analysis.compare.comparison import TIMES, ComparedRows, Row
from attnlab.analysis.compare.ladders import top_rung
from attnlab.analysis.compare.naming import named
from attnlab.analysis.compare.pooling import differing_settings
from attnlab.analysis.plots.plots import Plot, plots
from attnlab.analysis.tables import findings
from attnlab.analysis.tables.advice import advice
from attnlab.analysis.tables.ladders import budgets
from attnlab.analysis.tables.notes import notes
from attnlab.analysis.tables.numbers import show_difference
from attnlab.analysis.tables.tables import Table, tables
from attnlab.analysis.tables.wording import Message, Words, figure_name
from attnlab.errors import UserError
from attnlab.files import digest
from attnlab.report.discussion import Discussion
from attnlab.report.samples import Samples, samples
from attnlab.report.wording import from_study
from attnlab.runs.stored_run import StoredRun

CONCLUDED = (
    *("sees the future", "better", "worse", "equivalent", "nothing learnt", "at the ceiling"),
    *("unclear", "too few seeds", "diverged", "baseline diverged", "failed", "baseline failed"),
)
HEADLINES = ("finding.ladder", "finding.winner", "finding.tied", "finding.score", "finding.nothing")
MOST_COLUMNS = 9
MOST_FINDINGS = 8  # with more, the main text groups the variants by verdict
MAIN_FIGURES = ("test_perplexity", "test_chrf", "test_macro_f1", "parameters", *TIMES)
APPENDIX_KINDS = ("comparison", "bars", "confusion", "cost")
SHAPE_ATTENTION = {"model.pe", "model.attention", "model.heads", "model.scale_scores"}


def choose(comparisons: list[ComparedRows], names: tuple[str, ...]) -> list[ComparedRows]:
    """Those named, else all. A leaderboard then counts only if it has a finished run that no other table shows."""
    started = [comparison for comparison in comparisons if comparison.runs]  # a sweep may still be tuning
    if names:
        chosen = list(dict.fromkeys(comparison for name in names for comparison in named(started, name)))
    else:
        chosen = [comparison for comparison in started if comparison.kind != "leaderboard"]
        shown = {run.id for comparison in chosen for run in every_run(comparison)}
        # A sweep may have more seeds than its verdicts needed.
        shown |= {cell.run for comparison in chosen if comparison.sweep for cell in comparison.sweep.cells}
        boards = [comparison for comparison in started if comparison.kind == "leaderboard"]
        chosen += [board for board in boards if any(run.id not in shown for row in board.rows for run in row.finished)]
    if not any(row.finished for comparison in chosen for row in comparison.rows):
        raise UserError("No run has finished, so there is nothing to report. Repeat the training command to resume it.")
    return chosen


def experiments_of(comparisons: list[ComparedRows], words: Words, has_appendix: bool) -> list["Experiment"]:
    found = []
    seen: set[tuple[str, str]] = set()
    for comparison in comparisons:
        data = {(run.corpus, run.config["task"]) for run in comparison.runs if run.status == "finished"}
        found.append(Experiment(comparison, words, not data <= seen, has_appendix))
        seen |= data
    return found


def every_run(comparison: ComparedRows) -> list[StoredRun]:
    """With those that --best-over set aside, which took time and have settings too."""
    return list({run.id: run for row in comparison.rows + comparison.discarded for run in row.runs}.values())


@dataclass
class Experiment:
    comparison: ComparedRows
    words: Words
    is_first: bool = True  # on its corpus and task; the main text then shows its samples and more of its plots
    has_appendix: bool = False

    @property
    def key(self) -> str:
        """For files and labels: plain ASCII, and the same whatever else the report covers."""
        name = self.comparison.name
        sweep = self.comparison.sweep
        if sweep and name.startswith(sweep.name):  # the user's own files in a report's folder have this key
            name = sweep.short_name + name.removeprefix(sweep.name)
        return "-".join([*re.findall(r"[a-z0-9]+", name.lower())[:6], digest(name, 6)])

    @property
    def runs(self) -> list[StoredRun]:
        return every_run(self.comparison)

    @property
    def runs_with_tuning(self) -> list[StoredRun]:
        return self.runs + self.comparison.tuning_runs

    @cached_property
    def discussion(self) -> Discussion:
        return Discussion(top_rung(self._illustrated))

    @property
    def reference_run(self) -> StoredRun | None:
        """The one that stands for the experiment's settings: its baseline's, where that has finished."""
        reference = self.discussion.reference
        return reference.finished[0] if reference else next(iter(self.runs), None)

    @property
    def title(self) -> str:
        return findings.title(self.comparison).say(self.words)

    @property
    def test_figure(self) -> str:
        return figure_name(f"test_{self.comparison.metric}", self.words)

    @property
    def question(self) -> str:
        return from_study(self.comparison.question, self.words)

    @property
    def findings(self) -> list[str]:
        return self._say(findings.findings(self.comparison))

    @property
    def is_large(self) -> bool:
        return len(self.findings) > MOST_FINDINGS

    @property
    def conclusions(self) -> list[str]:
        """The best variant, then the variants by verdict, each with its difference from the baseline."""
        said = [finding for finding in findings.findings(self.comparison) if finding.key in HEADLINES]
        for verdict in CONCLUDED:
            names = [self.with_difference(row) for row in self.comparison.rows if row.verdict == verdict]
            if names:
                said.append(Message(f"conclusion.{verdict}", {"variants": self.words["separator"].join(names)}))
        tested = [row for row in self.comparison.rows if row.verdict in findings.TESTED]
        lengths = [Message("conclusion.budget", {"budget": budgets(row)}) for row in tested]
        if len(set(self._say(lengths))) == 1 and not self.comparison.ladder:
            said.append(lengths[0])
        return self._say(said)

    def with_difference(self, row: Row) -> str:
        difference = show_difference(row.judgement, self.comparison.metric)[0] if row.can_win else ""
        return self.words["with difference"].format(variant=row.name, difference=difference) if difference else row.name

    @property
    def notes(self) -> list[str]:
        """The time to equal loss is a column of the appendix."""
        said = [note for note in notes(self.comparison) if self.has_appendix or note.key != "note.equal loss"]
        for note in said:
            if note.key == "note.published":
                note.values["note"] = from_study(note.values["note"], self.words)
        return self._say(said)

    @property
    def needs_seeds(self) -> bool:
        advised = advice(self.comparison)
        return bool(advised and any(sentence.key != "advice.confirm" for sentence in advised.sentences))

    @cached_property
    def tables(self) -> list[Table]:
        """For the main text, with only the chief columns of the details."""
        validation = (name for run in self.runs for name in run.figures if name.startswith(("best_", "final_")))
        headers = {figure_name(name, self.words) for name in (*MAIN_FIGURES, *validation)}
        shown = []
        for table in self._every_table:
            if self._is_too_long(table):
                continue
            if table.name == "details":
                chief = [column for column in table.columns if not column.numeric or column.header in headers]
                table = replace(table, columns=chief)
            shown.append(table)
        return shown

    @cached_property
    def appendix_tables(self) -> list[Table]:
        return [part for table in self._every_table if table not in self.tables for part in _narrowed(table)]

    @cached_property
    def samples(self) -> Samples | None:
        return samples(self._illustrated, self.words)

    @cached_property
    def main_kinds(self) -> tuple[str, ...]:
        """The plots that the main text has room for."""
        varied = differing_settings(self._illustrated.rows)
        kinds = ["ladder", "differences", "history", "curves", "sensitivity", "heatmap", "context", "lengths", "logged"]
        if self.is_first:
            kinds.append("confusion")
        if self.is_first or any(key.startswith("optimizer.") for key in varied):
            kinds.append("optimization")
        return tuple(kinds)

    def is_in_main_text(self, plot_name: str) -> bool:
        """Of the attention maps, one: the best variant's cross-attention, or else its only kind."""
        kind = plot_name.partition("-")[0]
        if kind != "attention":
            return kind in self.main_kinds or kind not in APPENDIX_KINDS
        has_source = self.reference_run and self.reference_run.uses("model.encoder_layers")
        return self.is_first and plot_name.startswith("attention-1-cross" if has_source else "attention-1-")

    def plots(self, mapped: set[str]) -> list[Plot]:
        """Those worth their space on paper. `mapped` collects the runs whose attention the report has shown."""
        kinds = self.main_kinds + self._appendix_kinds()
        drawn = plots(self._illustrated, self.words, ("pdf",), tuple(dict.fromkeys(kinds)))
        if self.is_first or self.has_appendix:
            return drawn + self._attention_maps(mapped)
        return drawn

    def _appendix_kinds(self) -> tuple[str, ...]:
        if not self.has_appendix:
            return ()
        rows = self._illustrated.rows
        sizes = list(filter(None, (row.mean("parameters") for row in rows)))
        useful = {"comparison": len(rows) > 1, "cost": bool(sizes) and max(sizes) > 1.2 * min(sizes)}
        return tuple(kind for kind in APPENDIX_KINDS if useful.get(kind, True))

    def _attention_maps(self, mapped: set[str]) -> list[Plot]:
        """Of the best variant, and for contrast of the worst where the variants differ in how they attend."""
        comparison = self._illustrated
        ranking = comparison.rankings[0] if comparison.rankings else []
        ends = ranking[:1]
        if self.has_appendix and len(ranking) > 1 and SHAPE_ATTENTION.intersection(differing_settings(comparison.rows)):
            ends.append(ranking[-1])
        rows = [row for row in ends if row.finished[0].id not in mapped]
        mapped.update(row.finished[0].id for row in rows)
        maps = plots(replace(comparison, rows=rows), self.words, ("pdf",), ("attention",))
        # Where there is cross-attention, it says more than the decoder's self-attention.
        needless = {plot.name.removesuffix("cross") + "decoder" for plot in maps if plot.name.endswith("cross")}
        maps = [plot for plot in maps if plot.name not in needless]
        return [plot for plot in maps if self.has_appendix or self.is_in_main_text(plot.name)]

    @cached_property
    def _every_table(self) -> list[Table]:
        """The columns `variant` and `code` are headed by words, which have translations; the others by keys."""
        headers = {name: self.words[name] for name in ("variant", "code")}
        translated = []
        for table in tables(self.comparison, self.words):
            columns = [replace(column, header=headers.get(column.header, column.header)) for column in table.columns]
            translated.append(replace(table, columns=columns))
        return translated

    def _is_too_long(self, table: Table) -> bool:
        return table.name in ("details", "published", "history") and len(table.rows) > 2 * MOST_FINDINGS

    @property
    def _illustrated(self) -> ComparedRows:
        """A leaderboard's rows have too little in common to share plots, so its winner stands for it."""
        whole = self.comparison
        if whole.kind == "leaderboard" and whole.winners:
            best = whole.winners[0]
            return replace(whole, kind="sweep", rows=[best], columns=[], discarded=[], chosen=None)
        return whole

    def _say(self, messages: list[Message]) -> list[str]:
        return [message.say(self.words) for message in messages]


def _narrowed(table: Table) -> list[Table]:
    """A wide table of details becomes two, as shrinking it to the page would make it illegible."""
    if table.name != "details" or len(table.columns) <= MOST_COLUMNS:
        return [table]
    labels = [column for column in table.columns if not column.numeric]
    numbers = [column for column in table.columns if column.numeric]
    half = len(numbers) // 2
    return [replace(table, columns=labels + part) for part in (numbers[:half], numbers[half:])]
