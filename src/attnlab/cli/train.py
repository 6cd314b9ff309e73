"""Train one run, or a sweep."""

import argparse
import os
import sys
from importlib.util import find_spec

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from attnlab.cli import with_output_dir
from attnlab.config.build import show
from attnlab.config.compose import CONF, HYDRA_ERRORS, check_single, explain, loader_for, store_schema
from attnlab.config.overrides import GROUPS, config_keys
from attnlab.config.schema import RunConfig
from attnlab.config.setting import settings
from attnlab.errors import PastHydra, UserError
from attnlab.messages import invocation
from attnlab.runs.composer import Composer

FLAGS_WITH_VALUE = (
    "--config-dir",
    "-cd",
    "--config-path",
    "-cp",
    "--config-name",
    "-cn",
    "--cfg",
    "-c",
    "--package",
    "-p",
    "--info",
    "-i",
)


@hydra.main(config_path=str(CONF), config_name="config", version_base="1.3")
def task(_: DictConfig) -> float | None:
    """Composes again from the arguments, because the order of the layers matters. Returns the validation objective."""
    from attnlab.launch.single import objective, run_single

    try:
        record = run_single(Composer(GlobalHydra.instance().config_loader()), list(HydraConfig.get().overrides.task))[1]
    except (UserError, OSError) as error:
        raise PastHydra(error) from error
    return None if record is None else objective(record)


def main(arguments: list[str]) -> int:
    if {"-h", "--help"} & set(arguments):
        Composer().prepare([each for each in arguments if each.startswith("plugins=")])  # their keys are listed too
        print(help_text())
        return 0
    flags, overrides = _split(with_output_dir(arguments))
    for flag in flags:
        key, _, value = flag.lstrip("-").replace("-", "_").partition("=")
        if key in (*config_keys(), *GROUPS):
            raise UserError(
                f"{flag} is not a flag. Write {key}={value or ('true' if key in ('dry_run', 'force') else 'VALUE')}."
            )
    if not {"-sc", "--shell-completion"} & set(flags):
        composer = Composer(loader_for(_config_dir(flags)))
        overrides = composer.prepare(overrides)
        if not any(each.startswith(("--config-path", "--config-name", "-cp", "-cn")) for each in flags):
            composer.check_choices(overrides)
    store_schema()
    if "hydra/launcher=slurm" in overrides and find_spec("submitit") is None:
        raise UserError("hydra/launcher=slurm needs an extra package: python -m pip install hydra-submitit-launcher")
    if "hydra/sweeper=optuna" in overrides and find_spec("optuna") is None:
        raise UserError("hydra/sweeper=optuna needs an extra package: python -m pip install hydra-optuna-sweeper")
    if any(each.startswith("study=") for each in overrides) and not {"-m", "--multirun", "-c", "--cfg"} & set(flags):
        flags.append("-m")
    if sys.version_info >= (3, 14):  # Hydra's lazy help text fails a new check
        argparse.ArgumentParser._check_help = lambda *_: None  # type: ignore[attr-defined]
    if not flags:
        check_single(overrides)
    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that errors reach us, and not Hydra's printer
    sys.argv[1:] = [*overrides, *flags]
    try:
        task()
    except PastHydra as carrier:
        raise carrier.args[0] from None
    except HYDRA_ERRORS as error:
        raise UserError(explain(error)) from error
    return 0


def help_text() -> str:
    train = invocation("train")
    groups = (
        f"  {name + '=':11}{', '.join(sorted(each.stem for each in (CONF / name).glob('*.yaml')))}" for name in GROUPS
    )
    keys = (
        f"  {each.key + '=' + show(each.default):30} {each.rule.help}"
        + (f" ({', '.join(each.rule.choices)})" if each.rule.choices else "")
        for each in settings(RunConfig())
    )
    return "\n".join(
        [
            f"usage: {train} [-m] [key=value ...]\n",
            f"  {train} model=enc_dec data=iwslt",
            f"  {train} -m model.pe=sin,rel,none seed=0,1,2",
            f"  {train} study=heads data=multi30k dry_run=true\n",
            "With -m, the command is a sweep: it trains every combination of the listed values.\n",
            "Groups (each choice sets several keys):",
            *groups,
            "\nKeys and their defaults (a corpus or a preset often sets other values):",
            *keys,
            "\nHow a sweep runs:",
            "  hydra.launcher.workers=N       Number of runs that train at the same time",
            "  hydra.launcher.runs_per_gpu=N  Number of runs that share one GPU",
            "  hydra/launcher=slurm           Submit the runs to a Slurm cluster",
            "\nFlags:",
            "  --cfg job                      Show the config that Hydra composes from the files",
            "  --config-dir FOLDER            Add a folder with your own config files",
            "  --hydra-help                   List the other flags of Hydra",
        ]
    )


def _config_dir(flags: list[str]) -> str | None:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--config-dir", "-cd")
    return parser.parse_known_args([each for each in flags if each != "-c"])[0].config_dir


def _split(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Flags may stand anywhere among the overrides."""
    flags: list[str] = []
    overrides: list[str] = []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        is_value = before in FLAGS_WITH_VALUE and (before not in ("--info", "-i") or "=" not in argument)
        (flags if argument.startswith("-") or is_value else overrides).append(argument)
    return flags, overrides
