"""What `dry_run` says about a ladder: the cost of each rung, and how often it reads the corpus."""

from statistics import fmean

from attnlab.config.build import show
from attnlab.job.isolation import Budget, measure_budget, worker_for
from attnlab.sweeps.state import SweepState


def print_ladder_cost(state: SweepState, key: str) -> None:
    budgets: dict[int, list[Budget]] = {}
    names: dict[int, list[str]] = {}
    for row in state.plan.rows:
        job = state.planned_job(row, {"seed": row.seeds[0]})
        with worker_for(job) as worker:
            budgets.setdefault(row.rung, []).append(worker.call(measure_budget, job.config, job.corpus))
        names.setdefault(row.rung, []).append(show(row.labels[key]))

    print("The average run of each rung:")
    totals = []
    for rung, own in budgets.items():
        steps = fmean(budget.steps for budget in own)
        epochs = fmean(budget.epochs for budget in own)
        totals.append(sum(budget.flops for budget in own))
        name = f"{key}={','.join(dict.fromkeys(names[rung]))}"
        print(f"  {name}: {steps:,.0f} steps, {totals[-1] / len(own):.2g} FLOPs, {epochs:.3g} passes over the corpus")
    print(f"With equally many runs on each rung, the ladder costs {sum(totals) / totals[-1]:.2f} times its top rung.")
