"""Every fixed word of tables, plots and findings. To translate them, pass a dictionary with the same keys."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from string import Formatter
from typing import Any

Words = Mapping[str, str]

INTERVAL = "{difference} {metric} on test ({confidence} interval {low} to {high}, adjusted p {p})."

ENGLISH = {
    # Titles, by kind of comparison
    "title.sweep": "{keys} on {corpus}",
    "title.study": "Study {study} on {corpus}",
    "title.singles": "{keys} on {corpus}, from single runs",
    "title.code": "Code versions on {corpus}",
    "title.leaderboard": "Leaderboard of {corpus} for {task}",
    "title.seeds": "Seeds on {corpus}",
    "synthetic": "{corpus} (synthetic)",
    "subset": "{corpus} (subset)",
    # Verdicts and statuses
    "verdict.better": "better",
    "verdict.worse": "worse",
    "verdict.equivalent": "equivalent",
    "verdict.sees the future": "sees the future",
    "verdict.unclear": "unclear",
    "verdict.too few seeds": "too few seeds",
    "verdict.diverged": "diverged ({k} of {n})",
    "verdict.baseline": "baseline",
    "verdict.same as baseline": "same as baseline",
    "verdict.not comparable": "not comparable",
    "verdict.no baseline": "no baseline",
    **{f"status.{status}": f"{{count}} {status}" for status in ("diverged", "failed", "interrupted", "damaged")},
    "status.running": "{count} unfinished",
    "status.not started": "{count} not started",
    # Findings
    "finding.winner": "{variant} is best on validation{among}, and scores {score} {metric} on test (n = {n}).",
    "finding.tied": "Tied as the best on validation{among}: {variant}.",
    "finding.among stable": ", among the variants that never diverged",
    "finding.ahead but diverged": "In the runs that finished, {variant} scored at least as well as {winner} on "
    "validation, but other runs diverged.",
    "finding.score": "{variant} scores {score} {metric} on test (n = {n}).",
    "finding.nothing": "No run has finished with a score in {metric}.",
    "finding.better": "{variant} is better than {baseline}: " + INTERVAL,
    "finding.worse": "{variant} is worse than {baseline}: " + INTERVAL,
    "finding.unclear": "It is unclear whether {variant} differs from {baseline}: " + INTERVAL,
    "finding.equivalent": "{variant} is equivalent to {baseline}, within the margin of {margin}: "
    "{difference} {metric} on test ({confidence} interval {low} to {high}).",
    "finding.always better": "{variant} is better than {baseline}: {difference} {metric} on test, with every seed.",
    "finding.always worse": "{variant} is worse than {baseline}: {difference} {metric} on test, with every seed.",
    "finding.always equivalent": "{variant} is equivalent to {baseline}, within the margin of {margin}: "
    "{difference} {metric} on test, with every seed.",
    "finding.rules out both": "The interval rules out a gain of more than {gain} and a loss of more than {loss}.",
    "finding.rules out no gain": "The interval contains no gain, and it rules out a loss of more than {loss}.",
    "finding.rules out no loss": "The interval contains no loss, and it rules out a gain of more than {gain}.",
    "finding.seeds": "This is based on {n} {n:seed|seeds}.",
    "finding.adjusted": "It ran with {settings}.",
    "finding.larger": "It has {share} more parameters.",
    "finding.smaller": "It has {share} fewer parameters.",
    "finding.size": "It has {ours} parameters, and the baseline has {theirs}.",
    "finding.and": "{first} {second}",
    "finding.sees the future": "Warning: {variant} sees the future. Its outputs depend on later tokens, so its scores "
    "are not valid and it cannot win.",
    "finding.mid-round": "{variant} has no verdict against {baseline} yet, because its round of seeds is not complete. "
    "So far the difference is {difference} {metric} on test.",
    "finding.constant": "{variant} differs from {baseline} by {difference} {metric} with every seed. The sign test is "
    "used in this case, and it needs more seeds for a verdict.",
    "finding.untested": "{variant} differs from {baseline} by {difference} {metric}. This cannot be tested, because "
    "the scores do not vary between seeds.",
    "finding.too few seeds": "Too few seeds for a verdict on {variant}. A row and its baseline each need three "
    "finished runs.",
    "finding.diverged": "{variant} diverged in {k} of {n} {n:run|runs}, and cannot win.",
    "finding.same as baseline": "{variant} has the same settings as {baseline}, so they share their runs and are not "
    "tested.",
    "finding.not comparable": "{variant} was not scored in the same way as {baseline}, so they are not compared.",
    "finding.no baseline": "{variant} has no verdict, because no baseline was run with the same code and the same "
    "other settings.",
    "advice.auto": "To add seeds until each row is settled:",
    "advice.go on": "Some runs have not finished. To continue:",
    "advice.more rounds": "To continue with up to {seeds} seeds:",
    "advice.unclear": "To increase the number of seeds to ten:",
    "advice.too few seeds": "To increase the number of seeds to three:",
    "advice.replace diverged": "A verdict needs three finished runs. To replace the baseline's diverged seeds:",
    "advice.other baseline": "The baseline diverged with every seed. To compare with another variant, aggregate with "
    "--baseline {option}.",
    "advice.tune": "To give each row its own learning rate:",
    "advice.trains again": "So the next command cannot reuse the {count} finished {count:run|runs}. It trains every "
    "seed again.",
    "code changed": "attnlab's code has changed since this was trained.",
    "code changed since": "This was trained at commit {commit}, and attnlab's code has changed since.",
    "advice.code": "The next command adds seeds only for the current version of the code. To add seeds for an earlier "
    "version, restore its code and repeat the command.",
    "advice.restore": "Only the runs of earlier code need more seeds: {variants}. To add them, restore that version "
    "of the code, and then train with seed={seeds}.",
    "advice.list seeds": "seed=auto does not add seeds to compare versions of the code. For that, run the sweep with "
    "seed={seeds}, once with each version. The result appears in a new comparison.",
    # Notes under a table
    "note.spread": "Scores are the mean ± the sample standard deviation over n seeds; {direction}.",
    "note.test": "Differences are between test scores, and are tested with Welch's t-test. The p values are adjusted "
    "over this table with Holm's method, and must be below {alpha} for a verdict. The intervals are not adjusted. A "
    "verdict accounts for seed noise on this test set, and says nothing about other data.",
    "note.added seeds": "Seeds were added to {variants} after the first results were known, so there the p value must "
    "be below {alpha}.",
    "note.rounds": "Seeds were added in rounds until each row was settled. The rounds end at {seeds} seeds, and their "
    "significance levels are {levels}. Each row's test scores are compared with the baseline's on the same seeds, "
    "with the paired t-test. So a difference may not equal the difference of the two means. The best row is also "
    "chosen by paired differences, on validation. The p values are adjusted over this table with Holm's method. For "
    "better or worse, a p value must be below the level of the row's last round. That level also decides the "
    "interval: for example, 0.01 gives a 98% interval. A verdict accounts for seed noise on this test set, and says "
    "nothing about other data.",
    "note.margin": "A row is equivalent if its whole interval is within {margin} of the baseline's {metric}.",
    "note.learnt nothing": "Warning: these scores are smaller than the margin. So the verdict equivalent only means "
    "that neither model has learnt the task. Train for longer.",
    "note.no margin": "No row can be called equivalent, because {metric} has no default margin. Set one with "
    "sweep.margin.",
    "note.relative": "Perplexity is tested on a log scale, so each difference is a percentage of the baseline's "
    "perplexity.",
    "note.constant": "Every seed gave the same difference for {variants}, so the sign test replaces the t-test there.",
    "note.other rounds": "The number of seeds was chosen for another metric, baseline or set of rows. So some rows "
    "may have too few seeds to be settled.",
    "note.bootstrap": "Test-set noise shows how much a difference depends on the choice of test examples (a 95% "
    "paired bootstrap interval). It ignores the noise between seeds, so it is not a verdict.",
    "note.tuned": "Each row has its own {key}, chosen on validation among values that differ by factors of two. The "
    "tuning runs have seed {seed}, and do not count in n.",
    "note.tuning edge": "Warning: for {variants}, the best {key} is not between two worse values, so a better one may "
    "exist. Tuning tries at most {most} values. Set {key} to start from another value.",
    "note.tuning diverged": "Warning: every value of {key} diverged for {variants}, so the starting value was kept.",
    "note.tuning failed": "A tuning run failed for {variants}.",
    "note.tuning waiting": "Tuning has not finished for {variants}.",
    "note.tuning skipped": "{key} is not tuned for {variants}. Either the key does not apply there, or the variant "
    "sets it, or its value is not a positive number.",
    "note.matched parameters": "Rows are resized to within 2% of their baseline's number of parameters.",
    "note.matched flops": "Rows are resized to within 2% of their baseline's FLOPs in a forward pass.",
    "note.unmatched": "Warning: for {variants}, no width gives the baseline's size, so the width was not changed.",
    "note.sizes": "The number of parameters differs from the baseline's by more than 5% for {variants}. To compare "
    "models of equal size, add sweep.match=parameters.",
    "note.shared rate": "The learning rate was not tuned for each row, so it may suit some rows better than others. "
    "To give each row its own, add sweep.tune=optimizer.lr.",
    "note.chosen edge": "Warning: the best {key} is the lowest or highest one tried for {variants}, so a better value "
    "may lie outside the sweep.",
    "note.check future": "Warning: {variants} ran with model.check=false. The self-check says: {text}",
    "note.check cache": "{variants} decoded without the cache. The self-check says: {text}",
    "note.check warnings": "The self-check warns about {variants}: {text}",
    "note.edited": "The plugin of {variants} was edited. This table shows the version that the latest command used. "
    "The other versions are in the comparison of code versions.",
    "note.within": "Each row is compared with the baseline that has the same {keys}.",
    "note.ranked": "The rows are ranked by validation score. All were scored in the same way, with {test} test "
    "{test:row|rows}. A higher rank may be due to seed noise, so it is not a verdict.",
    "note.vocabulary": "These runs share one vocabulary: {tokenizer}, {size} tokens.",
    "note.vocabularies": "These runs have {count} different vocabularies. Losses, loss curves, perplexities, token "
    "accuracies and tokens/s can be compared only between runs with the same vocabulary.",
    "note.usual": "Unless its name says otherwise, a variant has {settings}.",
    "note.chosen": "Each variant has its best {key}, chosen on validation.",
    "note.discarded": "Some runs with other values of {key} gave no score: {counts}.",
    "note.baseline diverged": "The baseline {variant} diverged, so only its finished runs count. To choose another "
    "baseline, use --baseline.",
    "note.shared training": "Runs that differ only in their decoding settings share one training, so they show the "
    "same training time.",
    "note.shared": "{variants} have equal settings and share their runs.",
    "note.evaluations": "These rows were not all scored in the same way. They differ in the validation or test text, "
    "the task, the tokens in the loss, lower-casing, the BLEU signature or the vocabulary. Only rows that agree in "
    "all of these are compared.",
    "note.synthetic": "{corpus} is synthetic: results on real text may differ.",
    "note.subset": "A subset of {corpus} was used: {train} training {train:row|rows} and {test} test {test:row|rows}.",
    "note.subset of some": "A subset of {corpus}, with {train} training {train:row|rows} and {test} test "
    "{test:row|rows}, was used in {count} of the {total} runs: {variants}.",
    "note.overlap": "Up to {count} test {count:row or line also occurs|rows or lines also occur} in the training text "
    "of a run, or of the model that it was fine-tuned or distilled from.",
    "note.versions": "The runs come from {count} versions of the code. Different versions are not averaged together.",
    "note.other code": "Version of the code: {versions}. The baseline was also run with {others}. Those runs are in "
    "the comparison of code versions.",
    "note.mixed": "Mixed code: because of stale=keep, runs from different versions of the code were averaged "
    "together, or a run was resumed with another version.",
    "note.machine": "Times are from {hardware}; device: {device}, threads: {threads}, jobs at once: {jobs}.",
    "note.machines": "The times leave out {count} {count:run|runs} with other hardware, or with another number of "
    "threads or of jobs at once.",
    "note.equal loss": "The time to equal loss is the training time until the validation loss first reached {loss}. "
    "This is the lowest loss that every run reached. The time is interpolated between validations.",
    "note.signature": "sacreBLEU signature: {signature}",
    "note.published": "Published figures: {source} {note}",
    "higher": "higher is better",
    "lower": "lower is better",
    # Tables
    "table.scores": "Scores",
    "table.lengths": "Test {metric} at each length; * marks the training length",
    "table.details": "Other scores and costs",
    "table.tuning": "Validation {metric} for each {key} that was tried; * marks the one chosen",
    "table.changes": "What differs from the baseline",
    "table.published": "Comparison with the published figures",
    "table.classes": "Test scores by class of {variant}, mean over seeds",
    "table.samples": "Sample outputs, from each variant's first seed",
    **{word: word for word in ("n", "rank", "variant", "verdict", "difference", "settings", "figure", "input")},
    **{word: word for word in ("published", "ours", "deviation", "class", "precision", "recall", "support")},
    "f1": "F1",
    "interval": "95% interval",
    "interval in rounds": "interval",
    "test-set noise": "test-set noise",
    "flops": "FLOPs per target",
    "p": "adjusted p",
    "other runs": "other runs",
    "parameters": "parameters",
    "active_parameters": "active parameters",
    "tokens_per_second": "tokens/s",
    "train_seconds": "training time (s)",
    "seconds_to_equal_loss": "time to equal loss (s)",
    "validation": "validation {metric}",
    "test": "test {metric}",
    "best_validation": "best validation {metric}",
    "final_validation": "final validation {metric}",
    # Metrics; one that is not listed goes by its key
    "metric.loss": "loss",
    "metric.perplexity": "perplexity",
    "metric.accuracy": "accuracy",
    "metric.bleu": "BLEU",
    "metric.bleu_lowercase": "lower-cased BLEU",
    "metric.tokenized_bleu": "tokenised BLEU",
    "metric.chrf": "chrF",
    "metric.rouge_1": "ROUGE-1",
    "metric.rouge_2": "ROUGE-2",
    "metric.rouge_l": "ROUGE-L",
    "metric.bits_per_character": "bits per character",
    "metric.unknown_rate": "unknown rate",
    "metric.macro_f1": "macro F1",
    "metric.exact_match": "exact match",
    "metric.strict_match": "strict match",
    "metric.token_f1": "token F1",
    "metric at": "{metric} at {length} tokens",
    "metric at length": "{metric} at length {length}",
    # Plots: axis labels, then captions
    **{word: word for word in ("step", "epoch", "diverged")},
    "train_loss": "training loss",
    "lr": "learning rate",
    "grad_norm": "gradient norm",
    "context": "context length (tokens)",
    "length": "length of the example",
    "training length": "training length",
    "true class": "true class",
    "predicted class": "predicted class",
    "predicted class, summed": "predicted class (counts summed over {n} seeds)",
    "true class, most errors": "true class: the {n} of {total:,} with the most errors",
    "layer": "layer {number}",
    "head": "head {number}",
    "attention.encoder": "encoder self-attention",
    "attention.decoder": "decoder self-attention",
    "attention.cross": "cross-attention",
    "other variants": "the other variants ({count})",
    "plot.off scale": "{caption} Orange cells are more than ten times the best score, and are left out of the colour "
    "scale.",
    "plot.comparison": "Test {metric}. Each dot is one seed, and the bar is their mean.",
    "plot.differences": "Paired difference from the baseline in test {metric}, with its interval. If there is a grey "
    "band, it shows the margin.",
    "plot.curves": "Learning curves: mean over seeds, with a band of one standard deviation.",
    "plot.optimization": "Learning rate, and gradient norm before clipping.",
    "plot.sensitivity": "Test {metric} against {key}: mean and standard deviation over seeds.",
    "plot.heatmap": "Mean test {metric} for each pair of values.",
    "plot.cost": "Test {metric} against parameters and training time.",
    "plot.context": "Test loss against context length: mean and standard deviation over seeds.",
    "plot.lengths": "Test {metric} against length: mean and standard deviation over seeds.",
    "plot.logged": "{name} in each module, with one line per run. A cross marks the last value of a run that diverged.",
    "plot.bars": "Validation and test {metric}: mean and standard deviation over seeds.",
    "plot.confusion": "Confusion matrix of {variant} on test, summed over seeds (n = {n}). The colour of a cell shows "
    "its share of the row.",
    "plot.attention": "{variant}, seed {seed}: {attention}. Rows are queries, columns are keys.",
}


class _WithPlurals(Formatter):
    """`{n} {n:row|rows}` gives "1 row" and "2 rows"."""

    def format_field(self, value: Any, format_spec: str) -> Any:
        singular, bar, plural = format_spec.partition("|")
        if not bar:
            return super().format_field(value, format_spec)
        return singular if str(value) == "1" else plural


@dataclass(frozen=True)
class Message:
    """A sentence that is not yet in any language: its key in ENGLISH, and the values for its gaps."""

    key: str
    values: dict[str, Any] = field(default_factory=dict)

    def say(self, words: Words = ENGLISH) -> str:
        values = {name: _fill(value, words) for name, value in self.values.items()}
        if "metric" in values:
            values["metric"] = _metric_name(values["metric"], words)
        return _WithPlurals().format(words[self.key], **values).strip()


def _metric_name(metric: str, words: Words) -> str:
    name, _, length = metric.partition("_at_")
    if length.isdigit():
        counts_tokens = name in ("loss", "perplexity")  # a diagnostic task counts pairs, letters or digits
        return Message("metric at" if counts_tokens else "metric at length", {"metric": name, "length": length}).say(
            words
        )
    return words.get(f"metric.{metric}", metric)


def _fill(value: Any, words: Words) -> Any:
    if isinstance(value, list):
        return "; ".join(str(_fill(each, words)) for each in value)
    return value.say(words) if isinstance(value, Message) else value


def figure_name(figure: str, words: Words = ENGLISH) -> str:
    """`test_bleu` -> "test BLEU" """
    for split in ("validation", "test", "best_validation", "final_validation"):
        if figure.startswith(f"{split}_"):
            return Message(split, {"metric": figure.removeprefix(f"{split}_")}).say(words)
    return words.get(figure, figure)
