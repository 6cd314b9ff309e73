"""What is said about a run that has ended."""

from pathlib import Path

from attnlab.files import read_json
from attnlab.messages import score_text, shown
from attnlab.metrics import with_users_scores
from attnlab.runs.records import PROBES, Record


def summary(folder: Path, record: Record) -> str:
    if record["status"] == "diverged":
        advice = "A lower optimizer.lr or a longer warm-up may help."
        return f"Diverged: {record['error']}. {advice}\nRun folder: {shown(folder)}"
    lines = [f"  {probe['input']!r}\n    -> {probe['output']!r}" for probe in read_json(folder / PROBES)]
    flags = ", ".join(flag for flag in ("synthetic", "subset") if record["data"][flag])
    lines = ["Samples:", *lines, f"Scores on {record['data']['name']}{flags and f' ({flags})'}:"]
    lengths = record["config"]["data"].get("eval_lengths") or ()
    at_lengths = {name for name in record["metrics"]["test"] if lengths and "_at_" in name}
    for split, scores in with_users_scores(folder, record).items():
        own = (f"{name} {score_text(value)}" for name, value in scores.items() if name not in at_lengths)
        lines.append(f"  {split:10} " + "  ".join(own))
    if at_lengths:
        lines += _length_table(record)
    lines += [f"  {name} signature: {text}" for name, text in record["signatures"].items() if name != "bleu_lowercase"]
    selection = record["selection"]
    if selection["weights"] == "best" and selection["step"]:
        lines.append(
            f"These are the weights of step {selection['step']:,}, the best by validation {selection['metric']}."
        )
    if record["tokens_per_second"]:
        lines.append(f"Trained for {record['train_seconds']:,.0f} s at {record['tokens_per_second']:,.0f} tokens/s.")
    if record.get("trained_in"):
        lines.append(
            f"That training is shared with {record['trained_in']}, which differs only in its decoding settings."
        )
    lines += [f"Self-check: {message}" for messages in record.get("check", {}).values() for message in messages]
    return "\n".join([*lines, f"Run folder: {shown(folder)}"])


def _length_table(record: Record) -> list[str]:
    data = record["config"]["data"]
    metric = record["objective"]["metric"]
    lines = [f"{metric} at each length:", f"  {'length':>6}  {'validation':>10}  {'test':>6}"]
    for length in sorted({data["length"], *data["eval_lengths"]}):
        is_trained = length == data["length"]
        name = metric if is_trained else f"{metric}_at_{length}"
        mark = "  (training length)" if is_trained else ""
        validation, test = (score_text(record["metrics"][split][name]) for split in ("validation", "test"))
        lines.append(f"  {length:6}  {validation:>10}  {test:>6}{mark}")
    return lines
