"""A sweep's cells, checked and planned before anything runs."""

import logging
from dataclasses import replace

from attnlab.config.build import show
from attnlab.config.compose import Composed, CompositionError, check_effects
from attnlab.errors import UserError
from attnlab.job.job import Job
from attnlab.job.plan import Planner
from attnlab.runs.composer import Composer
from attnlab.sweeps.grid import Cell, Grid, arguments_of

log = logging.getLogger("attnlab")


def compose_cell(composer: Composer, grid: Grid, cell: Cell) -> Composed:
    """A run's own command must make that run alone, so it switches off what its study would tune or match."""
    return composer.compose([*arguments_of({key: [value] for key, value in cell.items()}), *grid.switched_off])


def cell_name(cell: Cell, keys: tuple[str, ...]) -> str:
    return " ".join(f"{key}={show(cell[key])}" for key in keys)


def plan_cells(grid: Grid, composer: Composer, planner: Planner) -> tuple[list[tuple[Cell, Job]], int]:
    """The cells that can run, and the number of the others, which are reported."""
    refused: dict[str, list[str]] = {}
    composed: list[tuple[Cell, str, Composed]] = []
    for cell in grid.cells():
        name = cell_name(cell, grid.swept if grid.is_auto else (*grid.swept, "seed"))
        try:
            composed.append((cell, name, compose_cell(composer, grid, cell)))
        except CompositionError:
            raise
        except UserError as error:
            refused.setdefault(str(error), []).append(name)
    check_effects([run for _, _, run in composed])
    if len({(run.config.output_dir, run.config.dry_run, run.config.force) for _, _, run in composed}) > 1:
        raise UserError("output_dir, dry_run and force cannot be swept. Give each one value.")
    cells: list[tuple[Cell, Job]] = []
    for cell, name, run in composed:
        try:
            cells.append((cell, replace(planner.plan(run), name=name)))
        except UserError as error:
            refused.setdefault(str(error), []).append(name)
    if refused:
        listing = "\n".join(f"  {_first_few(names)}\n    {why}" for why, names in refused.items())
        if not cells:
            raise UserError(next(iter(refused)) if len(refused) == 1 else f"No cell can run:\n{listing}")
        log.warning(f"These cells cannot run, and are left out:\n{listing}")
    return cells, sum(map(len, refused.values()))


def _first_few(names: list[str]) -> str:
    return "; ".join(names if len(names) <= 3 else [*names[:3], "..."])
