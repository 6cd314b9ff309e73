"""What to know when reading a table: as messages, in no language yet."""

from collections import Counter
from collections.abc import Iterator

from attnlab.analysis.compare.comparison import ComparedRows, describe
from attnlab.analysis.compare.pooling import grouped
from attnlab.analysis.tables.fairness import check_notes, fairness_notes
from attnlab.analysis.tables.findings import unscored
from attnlab.analysis.tables.ladders import ladder_notes
from attnlab.analysis.tables.numbers import show_margin, show_number
from attnlab.analysis.tables.wording import Message
from attnlab.runs.stored_run import StoredRun
from attnlab.verdicts.confirmation import CONFIRMING_LEVELS
from attnlab.verdicts.listed import FIRST_LOOK, LATER_LOOK
from attnlab.verdicts.rounds import LEVELS, round_ends
from attnlab.verdicts.samples import is_capped


def notes(comparison: ComparedRows) -> list[Message]:
    """What belongs under the table."""
    rows, runs = comparison.rows, comparison.runs
    found: list[Message] = []

    def note(key: str, applies: object = True, /, **values: object) -> None:
        if applies:
            found.append(Message(f"note.{key}", values))

    note("spread", direction=Message(comparison.direction))
    found += _rounds(comparison, comparison.max_seeds) if comparison.max_seeds else _listed_seeds(comparison)
    found += ladder_notes(comparison)
    found += [*_attempts(comparison), *_ceilings(comparison), *check_notes(comparison), *fairness_notes(comparison)]
    note("within", comparison.compared and len(comparison.strata) > 1, keys=comparison.within)
    if comparison.kind == "leaderboard" and comparison.rankings:
        best = comparison.rankings[0][0].finished[0]
        note("ranked", test=f"{best.data['rows']['test']:,}")
        vocabulary = {"tokenizer": best.tokenizer, "size": best.data.get("vocab_size")}
        note("vocabulary", best.depends_on_vocabulary(comparison.metric), **vocabulary)
    note("usual", comparison.usual, settings=describe(comparison.usual))
    note("chosen", comparison.chosen, key=comparison.chosen)
    lost = unscored(sum((row.counts for row in comparison.discarded), Counter()))
    note("discarded", lost, key=comparison.chosen, counts=lost)
    for baseline in dict.fromkeys(row.baseline for row in rows if row.baseline):
        note("baseline diverged", baseline.counts["diverged"], variant=baseline.name)
    for equal in grouped((row for row in rows if row.runs), lambda row: row.ids):
        note("shared", len(equal) > 1, variants=[row.name for row in equal])
    note("shared training", any(run.record.get("trained_in") for run in runs))
    note("evaluations", len(comparison.rankings) > 1)
    vocabularies = {run.data.get("vocabulary") for run in runs if run.depends_on_vocabulary("loss")} - {None}
    note("vocabularies", len(vocabularies) > 1, count=len(vocabularies))
    for corpus in dict.fromkeys(run.corpus for run in runs if run.data.get("synthetic")):
        note("synthetic", corpus=corpus)
    found += _subsets(comparison)
    overlap = max(((run.data.get("overlap") or {}).get("test", 0) for run in runs), default=0)
    note("overlap", overlap, count=f"{overlap:,}")
    versions = len({run.code for run in runs})
    revisions = len({(run.code, run.parts) for run in runs}) if comparison.compared == "code" else versions
    note("versions", "code" in comparison.columns and revisions > 1, count=revisions)
    note("edited", comparison.edited, variants=comparison.edited)
    pools_plugins = any(len({run.parts for run in row.runs}) > 1 for row in rows)
    shown = list(dict.fromkeys(run.version for run in runs))
    note("other code", comparison.other_code, versions=shown, others=comparison.other_code)
    note(
        "mixed",
        any(run.record["code"].get("mixed") for run in runs)
        or pools_plugins
        or (versions > 1 and comparison.sweep and "code" not in comparison.columns),
    )
    if comparison.machines:
        hardware, device, threads, _, jobs = comparison.machines[0]
        note("machine", hardware=hardware, device=device, threads=threads, jobs=jobs)
        others = sum(run.status == "finished" and run.machine != comparison.machines[0] for run in runs)
        note("machines", others, count=others)
    if comparison.equal_loss:
        note("equal loss", loss=show_number(comparison.equal_loss.loss, "loss"))
    for signature in dict.fromkeys(run.signatures.get(comparison.metric) for run in runs):
        note("signature", signature, signature=signature)
    if comparison.sweep and any(row.published for row in rows):
        published = comparison.sweep.record["published"]
        note("published", source=str(published.get("source")).rstrip(".") + ".", note=published.get("note") or "")
    return found


def _attempts(comparison: ComparedRows) -> Iterator[Message]:
    counts = []
    own = [row.attempt for row in comparison.rows if row.attempt]
    for ours in own:
        attempts = [attempt for attempt in comparison.attempts if attempt.counts_for(ours)]
        counts.append(len({(attempt.number, attempt.first_fresh_seed) for attempt in attempts}))
    if len(set(counts)) == 1:
        yield Message("note.attempts", {"count": counts[0], "baseline": own[0].baseline_name})
    elif counts:
        yield Message("note.attempts vary", {"fewest": min(counts), "most": max(counts)})
    if comparison.max_seeds and any(row.judgement.first_stage for row in comparison.rows):
        levels = [str(CONFIRMING_LEVELS[end]) for end in round_ends(comparison.max_seeds)]
        yield Message("note.confirmation", {"levels": ", ".join(levels)})
    if comparison.earlier_versions and not comparison.max_seeds:
        yield Message("note.earlier versions", {"count": comparison.earlier_versions})
    if comparison.absent_rows:
        yield Message("note.absent rows", {"rows": comparison.absent_rows})
    withheld = [row.name for row in comparison.rows if row.auto_sweeps and not row.verdict]
    if withheld:
        yield Message("note.judged in sweep", {"variants": withheld})


def _subsets(comparison: ComparedRows) -> Iterator[Message]:
    def size(run: StoredRun) -> tuple[str, int, int]:
        return run.corpus, run.data["rows"]["train"], run.data["rows"]["test"]

    for runs in grouped(sorted((run for run in comparison.runs if run.data.get("subset")), key=size), size):
        corpus, train, test = size(runs[0])
        values = {"corpus": corpus, "train": f"{train:,}", "test": f"{test:,}"}
        total = sum(run.corpus == corpus for run in comparison.runs)
        if len(runs) == total:
            yield Message("note.subset", values)
        else:
            variants = [row.name for row in comparison.rows if row.ids & {run.id for run in runs}]
            yield Message("note.subset of some", values | {"count": len(runs), "total": total, "variants": variants})


def _ceilings(comparison: ComparedRows) -> Iterator[Message]:
    capped = [run for run in comparison.runs if run.status == "finished" and is_capped(run, comparison.metric)]
    for text in dict.fromkeys(run.data.get("ceiling_advice") for run in capped):
        ids = {run.id for run in capped if run.data.get("ceiling_advice") == text}
        names = [row.name for row in comparison.rows if row.ids & ids]
        yield Message("note.ceiling", {"variants": names, "metric": comparison.metric, "text": text or ""})


def _rounds(comparison: ComparedRows, max_seeds: int) -> Iterator[Message]:
    ends, scale = round_ends(max_seeds), comparison.scale
    levels = [LEVELS[end] for end in ends]
    yield Message("note.rounds", {"seeds": ", ".join(map(str, ends)), "levels": ", ".join(map(str, levels))})
    margin = {"margin": show_margin(scale), "metric": comparison.metric}
    yield Message("note.margin" if scale.margin else "note.no margin", margin)
    if scale.is_relative:
        yield Message("note.relative")
    tested = [row for row in comparison.rows if row.judgement.p_adjusted is not None]
    constant = [row.name for row in tested if not row.judgement.interval]
    if constant:
        yield Message("note.constant", {"variants": constant})
    if not comparison.is_as_launched:
        yield Message("note.other rounds")


def _listed_seeds(comparison: ComparedRows) -> Iterator[Message]:
    levels = {row.judgement.level for row in comparison.rows} - {None}
    if levels:
        yield Message("note.test", {"alpha": FIRST_LOOK if FIRST_LOOK in levels else LATER_LOOK})
    if len(levels) > 1:
        later = [row.name for row in comparison.rows if row.judgement.level == LATER_LOOK]
        yield Message("note.added seeds", {"variants": later, "alpha": LATER_LOOK})
    if any(row.test_set_noise for row in comparison.rows):
        yield Message("note.bootstrap")
