"""What a sweep runs next. The name is plural, because `attnlab.sweep` is a function.

launch/sweep.py goes through these files in this order:

    grid.py       the command and its study -> the values of each key
    cells.py      each combination of values -> a checked job
    rows.py       the cells -> the plan (plan.py): rows with their baselines, matched sizes and values to tune
    ladder.py     with sweep.ladder, puts each row on each rung
    attempts.py   the plan -> each row's number in the output folder's list, and its seeds for a confirmation
    next_runs.py  the plan and the runs that have ended -> the runs that are needed; a pure function
    state.py      turns those into jobs, reads the jobs that end, and asks again
    record.py     writes sweep.json, from which analysis/ makes the table
"""
