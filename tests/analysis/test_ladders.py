"""What the tables say about a ladder, from records that no training has made."""

import csv
import json
import math
import random
from dataclasses import asdict

import pytest

from attnlab.analysis.page.section import make_section
from attnlab.analysis.plots.plots import plots
from attnlab.analysis.tables.findings import findings
from attnlab.analysis.tables.tables import csv_rows, tables
from attnlab.report.wording import words_in
from attnlab.runs.attempts import Attempt
from fake_runs import write_json

STEPS = (200, 800, 3200)


def loss(steps, speedup=1.0):
    return 6 - 0.3 * math.log(steps * speedup)


def curve(*speedups):
    return [loss(steps, speedup) for steps, speedup in zip(STEPS, speedups, strict=True)]


@pytest.fixture
def ladder(outputs, comparisons):
    """`change` gives other arguments for one run, or None for a run that has not started."""

    def ladder(
        losses, change=lambda *_: {}, rungs=STEPS, costs=None, seeds=(0, 1, 2), noise=0.002, attempt=None, **fields
    ):
        generator = random.Random(0)

        def run(pe, rung, seed):
            steps = rungs[rung]
            changed = change(pe, steps, seed)
            if changed is None:
                return None
            seconds = steps * (0.012 if pe == "rope" else 0.01)
            edits = {"train_flops": (costs or rungs)[rung] * 1e9, "train_seconds": seconds, "epochs": steps / 10_000}
            score = math.exp(generator.gauss(losses[pe][rung], noise))
            return {"score": score} | changed | {"edits": edits | changed.get("edits", {})}

        scores = {
            (pe, steps): [run(pe, rung, seed) for seed in seeds] for pe in losses for rung, steps in enumerate(rungs)
        }
        axes = {"model.pe": list(losses), "train.max_steps": list(rungs)}
        path = outputs.sweep("ladder", axes, scores, seeds, {"task": "lm"}, baseline={"model.pe": "sin"}, **fields)
        record = json.loads(path.read_bytes())
        rows = [
            {
                "labels": labels,
                "runs": [cell["run"] for cell in record["cells"] if cell["labels"] == labels],
                "rung": rungs.index(steps) + 1 - len(rungs),
            }
            for labels, steps in (({"model.pe": pe, "train.max_steps": steps}, steps) for pe, steps in scores)
        ]
        if attempt:
            rows[-1]["attempt"] = asdict(attempt)
            record["attempts"] = [asdict(attempt)]
        write_json(path, record | {"rows": rows, "ladder": {"key": "train.max_steps", "is_swept": True}})
        return comparisons()[0]

    return ladder


STEADY = {"sin": curve(1, 1, 1), "rope": curve(1.6, 1.6, 1.6)}


def answer(comparison):
    return " ".join(finding.say() for finding in findings(comparison) if finding.key == "finding.ladder")


def column(comparison, name, pe="rope"):
    return [line[name] for line in csv_rows(comparison) if line["model.pe"] == pe]


def where(expected_pe, expected_steps, changed, seeds=range(10)):
    return lambda pe, steps, seed: (
        changed if expected_pe in (pe, "both") and steps == expected_steps and seed in seeds else {}
    )


def test_a_steady_gain_holds_and_a_slow_idea_pays_in_time(ladder):
    found = ladder(STEADY)
    assert column(found, "speedup") == pytest.approx([1.6] * 3, rel=0.02)
    assert column(found, "time_speedup") == pytest.approx([1.6 / 1.2] * 3, rel=0.02)
    assert column(found, "trend") == [None, None, "holds"]
    assert column(found, "speedup", "sin") == column(found, "trend", "sin") == [None] * 3
    top = csv_rows(found)[-1]
    assert answer(found).startswith(
        f"At 3,200 steps, pe=rope reaches the loss of pe=sin with {top['speedup']:.2f} times less compute "
        f"(95% interval {top['speedup_low']:.2f} to {top['speedup_high']:.2f}), "
        f"and with {top['time_speedup']:.2f} times less time"
    )
    assert answer(found).endswith("The gain holds from 200 to 3,200 steps.")
    assert not make_section(found, with_plots=False).ladder_command


def test_a_reversal_and_a_fading_gain(ladder):
    found = ladder(STEADY | {"rope": curve(1.6, 1.3, 0.8), "alibi": curve(2, 1.5, 1.1)})
    assert [column(found, "trend", pe)[-1] for pe in ("rope", "alibi")] == ["reverses", "fades"]
    assert f"with {1 / column(found, 'speedup')[-1]:.2f} times more compute" in answer(found)
    assert "it is better at 200 steps, and worse at 3,200 steps." in answer(found)


def test_the_trend_is_tested_against_the_rung_that_it_names(ladder):
    found = ladder(STEADY | {"rope": curve(1, 1.8, 1.1)}, noise=0.001)
    assert column(found, "verdict") == ["unclear", "better", "better"]
    assert "The gain fades from 800 to 3,200 steps" in answer(found)


def test_an_interval_that_contains_one_gives_no_direction(ladder):
    found = ladder(STEADY | {"rope": curve(1, 1, 1)})
    assert column(found, "speedup_low")[-1] < 1 < column(found, "speedup_high")[-1]
    assert "with no clear difference in compute" in answer(found) and "times more time" in answer(found)


FRESH = range(10_000, 10_010)
LATER = Attempt(20, "model.pe=rope", "g", "c0de0001", "", (), "", "x", "model.pe=sin", "b", "c", FRESH[0], "2026")


@pytest.fixture
def later_attempt(ladder):
    """`fresh` has the true speed-up of each fresh seed."""

    def later_attempt(first, fresh, noise=0.002):
        def change(pe, steps, seed):
            if seed not in FRESH:
                return {}
            if steps != 3200 or seed - FRESH[0] >= len(fresh):
                return None
            return {"score": math.exp(loss(steps, fresh[seed - FRESH[0]] if pe == "rope" else 1))}

        losses = STEADY | {"rope": curve(*first)}
        return ladder(losses, change, seeds=(0, 1, 2, *FRESH), noise=noise, attempt=LATER, auto={"max_seeds": 10})

    return later_attempt


@pytest.mark.parametrize(("fresh", "trend"), [(1.15, "fades"), (1.5, "holds")])
def test_a_confirmed_speedup_comes_from_the_fresh_seeds(later_attempt, fresh, trend):
    found = later_attempt([1.6] * 3, [fresh * 0.995, fresh, fresh * 1.005])
    top = csv_rows(found)[-1]
    assert (top["confirmed"], top["trend"]) == (True, trend)
    # The baseline's last loss lies between the row's last two, whose costs are 4 times apart.
    assert top["speedup"] == pytest.approx(4 ** (math.log(fresh) / math.log(4 * fresh / 1.6)), rel=0.03)
    assert "the 3 fresh seeds of the top rung" in answer(found)
    assert column(found, "attempt") == [20] * 3 and column(found, "attempt", "sin") == [None] * 3


def test_all_fresh_seeds_count_and_none_counts_twice(later_attempt):
    """The first round of fresh seeds is too noisy to confirm the win."""
    found = later_attempt([1.6] * 3, [1.4, 1.5, 1.7, 1.75, 1.65], noise=0.0005)
    top = found.rows[-1]
    assert len(top.judgement.differences) == 5
    expected = [math.sqrt(1.4 * 1.75), math.sqrt(1.5 * 1.65), 1.7]
    assert [math.exp(effect) for effect in top.speedup.effects] == pytest.approx(expected, rel=0.03)


def test_a_failed_confirmation_opens_the_answer(later_attempt):
    found = later_attempt([1.6] * 3, [0.999, 1, 1.001])
    assert (column(found, "confirmed")[-1], column(found, "trend")[-1]) == (False, "unclear")
    assert answer(found).startswith("pe=rope won on its first seeds at 3,200 steps, but fresh seeds did not confirm")
    assert "less compute" not in answer(found) and column(found, "speedup")[-1] is None
    assert "复核" in findings(found)[0].say(words_in("zh"))


def test_lower_rungs_give_no_headline_while_a_win_waits_for_fresh_seeds(later_attempt):
    assert answer(later_attempt([1.6] * 3, [])).startswith("No speed-up is claimed for pe=rope. This is attempt 20")


def test_a_gain_does_not_hold_without_a_win_on_the_top_rung(later_attempt):
    found = later_attempt([1.09, 1.06, 1.052], [], noise=0.00005)
    assert column(found, "verdict") == ["better", "equivalent", "equivalent"]
    assert column(found, "trend")[-1] == "unclear"


def test_each_rung_is_judged_like_a_sweep_of_its_own(ladder, outputs, comparisons):
    top = ladder(STEADY, noise=0.05).rows[-1]
    scores = {row.labels["model.pe"]: row.summary("test_perplexity").values for row in (top.baseline, top)}
    outputs.sweep("plain", {"model.pe": ["sin", "rope"]}, scores, fixed={"task": "lm", "train.max_steps": 3200})
    (plain,) = [table for table in comparisons() if table.name == "plain"]
    assert plain.rows[1].judgement.p_adjusted == top.judgement.p_adjusted

    section = make_section(plain, with_plots=False)
    assert any("pe=sin after 3,200 steps" in finding for finding in section.findings)


def test_the_terminal_the_page_and_the_tables_agree(ladder, aggregate, outputs):
    found = ladder(STEADY)
    code, printed = aggregate()
    results = outputs.root.parent / "results"
    assert code == 0 and "passes over the corpus" in printed and "0.32" in printed
    for text in (printed, *((results / name).read_text(encoding="utf-8") for name in ("index.html", "summary.md"))):
        assert answer(found) in text.replace("\\", "")


@pytest.mark.slow
def test_the_plot_and_the_chinese_words(ladder):
    found = ladder(STEADY)
    words = words_in("zh")
    assert f"{column(found, 'speedup')[-1]:.2f} 倍" in findings(found)[0].say(words)
    assert tables(found, words)[1].columns[-1].cells[-1] == "保持"
    assert [plot.name for plot in plots(found, formats=("png",), kinds=("ladder", "sensitivity"))] == ["ladder"]


@pytest.mark.parametrize("pe", ["sin", "rope"])
def test_a_rung_that_diverges_is_left_out(ladder, pe):
    found = ladder(STEADY, where(pe, 3200, {"status": "diverged"}, seeds=[1]))
    assert column(found, "speedup") == [pytest.approx(1.6, rel=0.02)] * 2 + [None]
    assert column(found, "trend")[-1] == "unclear"
    assert "At 800 steps" in answer(found) and "3,200 steps is left out, because a run diverged" in answer(found)


def test_a_rung_that_learns_nothing_is_left_out(ladder):
    found = ladder({pe: [12, *losses[1:]] for pe, losses in STEADY.items()})
    assert column(found, "verdict") == ["nothing learnt", "better", "better"]
    assert column(found, "speedup") == [None] + [pytest.approx(1.6, rel=0.02)] * 2
    assert "holds from 800 to 3,200 steps. The rung at 200 steps is left out (nothing learnt)." in answer(found)


@pytest.mark.parametrize(("epochs", "cause"), [(30, "The corpus is too small"), (0.3, "no text was read twice")])
def test_a_curve_that_rises_has_no_speedup(ladder, epochs, cause):
    found = ladder({"sin": [4.4, 4.0, 4.2], "rope": [4.3, 3.9, 3.8]}, lambda *_: {"edits": {"epochs": epochs}})
    assert column(found, "speedup") == column(found, "time_speedup") == [None] * 3
    assert cause in answer(found) and column(found, "trend")[-1] == "unclear"


@pytest.mark.parametrize(("speedup", "said", "known"), [(50, "less", "speedup_low"), (0.02, "more", "speedup_high")])
def test_curves_that_do_not_overlap_give_only_a_limit(ladder, speedup, said, known):
    found = ladder(STEADY | {"rope": curve(*[speedup] * 3)})
    assert f"with more than 16.0 times {said} compute" in answer(found)
    top = csv_rows(found)[-1]
    assert [name for name in ("speedup", "speedup_low", "speedup_high") if top[name]] == [known]


def test_rungs_with_different_numbers_of_seeds_use_the_shared_ones(ladder):
    """The noise leaves the lowest rung open after its first round."""

    def noisy(pe, steps, seed):
        if steps != 200 and seed > 2:
            return None
        return {"score": math.exp(loss(200, 1.6) + 0.03 * (-1) ** seed)} if (pe, steps) == ("rope", 200) else {}

    found = ladder(STEADY, noisy, seeds=tuple(range(10)), auto={"max_seeds": 10})
    bottom, _, top = column(found, "n")
    assert bottom > top == 3
    assert "the 3 seeds that all these rungs share" in answer(found)
    assert column(found, "speedup")[-1] == pytest.approx(1.6, rel=0.05)


@pytest.mark.parametrize("has_bytes", [True, False])
def test_a_row_with_another_vocabulary_is_measured_per_byte_or_not_at_all(ladder, has_bytes):
    def own_vocabulary(pe, steps, seed):
        bits = loss(steps, 2 if pe == "rope" else 1) / 3 + seed / 1000
        edits = {f"metrics.{split}.bits_per_byte": bits for split in ("validation", "test") if has_bytes}
        return {
            "edits": edits | {"data.vocabulary": pe, "directions": {"perplexity": "lower", "bits_per_byte": "lower"}}
        }

    found = ladder(STEADY, own_vocabulary, metric="bits_per_byte" if has_bytes else None)
    assert column(found, "speedup") == ([pytest.approx(2)] * 3 if has_bytes else [None] * 3)


def test_a_ladder_that_was_stopped_shows_its_lower_rungs_and_no_trend(ladder):
    found = ladder(STEADY, where("both", 3200, None, seeds=[1, 2]))
    assert column(found, "speedup")[1:] == [pytest.approx(1.6, rel=0.02), None]
    assert column(found, "speedup_low") == [None] * 3  # two rungs do not show the error of the interpolation
    assert column(found, "trend")[-1] == "unclear" and "the trend is not known yet" in answer(found)


def test_runs_from_two_machines_have_no_speedup_in_time(ladder):
    found = ladder(STEADY, where("rope", 800, {"edits": {"environment.hardware": "Other CPU"}}, seeds=[0]))
    assert column(found, "time_speedup") == [None] * 3 and column(found, "trend")[-1] == "holds"
    assert "time" not in answer(found).replace("times", "")
    assert any("no speed-up in time" in note for note in make_section(found, with_plots=False).notes)


def test_records_without_flops_are_all_estimated(ladder):
    """The estimate is 6 * parameters * tokens, and the fake rope reads 1.2 times as many tokens."""
    found = ladder(STEADY, where("sin", 3200, {"edits": {"train_flops": None}}))
    assert column(found, "speedup") == pytest.approx([1.6 / 1.2] * 3, rel=0.02)


PARAMETERS = {"130m": 134_217_728, "300m": 301_989_888, "520m": 536_870_912, "1.2b": 1_207_959_552}


@pytest.mark.parametrize(
    ("points", "expected"),
    [
        ([("130m", multiple) for multiple in (1, 2, 4, 8)], [1.411, 1.362, 1.312, 1.349]),
        ([("130m", multiple) for multiple in (1, 4, 16)], [1.357, 1.319, 1.254]),
        ([("1.2b", multiple) for multiple in (1, 2, 4, 8)], [1.166, 1.122, 1.130, 1.101]),
        ([(size, 8) for size in PARAMETERS], [1.167, 1.115, 1.128, 1.046]),
    ],
)
def test_muon_against_adamw_in_published_runs(corpora, ladder, outputs, points, expected):
    """Wen et al. 2025. `sin` stands for AdamW, and `rope` for Muon."""
    with open(corpora / "published_runs" / "optimizers.csv", encoding="utf-8") as file:
        table = {
            (row["optimizer"], row["size"], int(row["data_multiple"])): row["loss"] for row in csv.DictReader(file)
        }
    losses = {pe: [float(table[name, *point]) for point in points] for pe, name in (("sin", "adamw"), ("rope", "muon"))}
    costs = [6 * PARAMETERS[size] * 20 * multiple * PARAMETERS[size] for size, multiple in points]
    rungs = tuple(range(1, len(points) + 1))
    assert column(ladder(losses, rungs=rungs, costs=costs, seeds=(0,), noise=0), "speedup") == pytest.approx(
        expected, abs=0.001
    )
    if points[-1][0] == "130m":  # the file has one run each, so seeds get the noise of seed_noise.csv
        (outputs.root / "sweeps" / "ladder" / "sweep.json").unlink()
        found = ladder(losses, rungs=rungs, costs=costs, seeds=tuple(range(5)), noise=0.00191)
        assert column(found, "trend")[-1] == "holds"
