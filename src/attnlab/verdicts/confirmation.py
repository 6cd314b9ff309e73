"""Later attempts with `seed=auto`: a row that wins is tested again on fresh seeds, and only that test counts.

Each version of an idea is a new chance of a false `better` against the same runs of the baseline. Luck seldom strikes
twice, and the second test is also free of the luck that made the row win, so its difference is not too large.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from attnlab.verdicts.rounds import LEVELS, judge_in_rounds
from attnlab.verdicts.scales import Scale
from attnlab.verdicts.verdict import Key, Sample, Verdict

# The first four add up to 0.025. With the usual levels, about 5% of series of 100 useless versions would still have a
# false win. Most of the sum is kept for ten seeds, where a real gain is easiest to show.
CONFIRMING_LEVELS = LEVELS | {3: 0.004, 5: 0.004, 7: 0.002}


def judge_and_confirm(
    samples: Mapping[Key, Sample],
    baselines: Mapping[Key, Key | None],
    scale: Scale,
    seeds: Sequence[int],
    fresh_seeds: Mapping[Key, Sequence[int]],
    hidden: int = 0,
    of_losses: Mapping[Key, Sequence[int]] | None = None,
) -> dict[Key, Verdict]:
    """As `judge_in_rounds`. A row that has `fresh_seeds` must win on those too.

    Where the baseline is the new idea, a row's loss is that idea's win. It must be repeated on the seeds `of_losses`.
    """
    by_word = {"better": fresh_seeds, "worse": of_losses or {}}
    fresh = {seed for by_row in by_word.values() for own in by_row.values() for seed in own}
    first = {row: sample.only(sample.scores.keys() - fresh) for row, sample in samples.items()}
    verdicts = judge_in_rounds(first, baselines, scale, seeds, hidden)
    for row, baseline in baselines.items():
        own_seeds = by_word.get(verdicts[row].word, {}).get(row)
        if not own_seeds or baseline is None:
            continue
        second = _on_fresh_seeds(samples[row], samples[baseline], scale, own_seeds)
        verdicts[row] = replace(second, seeds=verdicts[row].seeds + second.seeds, first_stage=verdicts[row])
        needed = dict.fromkeys(verdicts[baseline].seeds + second.seeds)
        verdicts[baseline] = replace(verdicts[baseline], seeds=tuple(needed))
    return verdicts


def _on_fresh_seeds(ours: Sample, theirs: Sample, scale: Scale, seeds: Sequence[int]) -> Verdict:
    """Each winner is tested alone. The first stage has already paid for the number of rows."""
    pair = {"ours": ours.only(seeds), "theirs": theirs.only(seeds)}
    verdict = judge_in_rounds(pair, dict.fromkeys(pair, "theirs"), scale, seeds, levels=CONFIRMING_LEVELS)["ours"]
    return replace(verdict, word="unclear") if verdict.word == "too few seeds" else verdict
