"""Train one run, or a sweep."""

import argparse
import os
import sys
from importlib.util import find_spec
from typing import Any

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from attnlab.cli import with_output_dir
from attnlab.cli.options import UsageError
from attnlab.config.build import show
from attnlab.config.compose import CONF, loader_for, own_conf, store_schema
from attnlab.config.files import HYDRA_ERRORS, explain
from attnlab.config.overrides import GROUPS, check_single, config_keys, from_hydra, to_hydra
from attnlab.config.schema import RunConfig
from attnlab.config.setting import settings
from attnlab.errors import PastHydra, UserError
from attnlab.messages import invocation
from attnlab.runs.composer import Composer

OTHER_PRIMARY = ("--config-path", "-cp", "--config-name", "-cn")
FLAGS_WITH_VALUE = (*OTHER_PRIMARY, "--config-dir", "-cd", "--cfg", "-c", "--package", "-p", "--info", "-i")


@hydra.main(config_path=str(CONF), config_name="config", version_base="1.3")
def task(_: DictConfig) -> float | None:
    """Hydra's merged config no longer says where each value came from, so the run is composed from the arguments."""
    from attnlab.launch.single import objective, run_single

    arguments: Any = OmegaConf.to_container(HydraConfig.get().overrides.task)
    try:
        record = run_single(Composer(GlobalHydra.instance().config_loader()), from_hydra(arguments))[1]
    except (UserError, OSError) as error:
        raise PastHydra(error) from error
    return None if record is None else objective(record)


def main(arguments: list[str]) -> int:
    if {"-h", "--help"} & set(arguments):
        Composer().prepare([each for each in arguments if each.startswith("plugins=")])  # their keys are listed too
        print(help_text())
        return 0
    flags, overrides = _split(with_output_dir([argument for argument in arguments if argument != "--json"]))
    _check_flags(flags)
    if _config_dir(flags) is None and own_conf():
        flags.append(f"--config-dir={own_conf()}")
    if not {"-sc", "--shell-completion"} & set(flags):
        composer = Composer(loader_for(_config_dir(flags)))
        overrides = composer.prepare(overrides)
        if not any(flag.startswith(OTHER_PRIMARY) for flag in flags):
            composer.check_choices(overrides)
    store_schema()
    _check_packages(overrides)
    implies_sweep = any(override.startswith(("study=", "sweep=")) for override in overrides)
    if implies_sweep and not {"-m", "--multirun", "-c", "--cfg"} & set(flags):
        flags.append("-m")
    if not {"-m", "--multirun", "-sc", "--shell-completion"} & set(flags):
        check_single(overrides)
    if sys.version_info >= (3, 14):  # Hydra's lazy help text fails a new check
        argparse.ArgumentParser._check_help = lambda *_: None  # type: ignore[attr-defined]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that errors reach us, and not Hydra's printer
    sys.argv[1:] = [*to_hydra(overrides), *flags]
    try:
        task()
    except PastHydra as carrier:
        raise carrier.args[0] from None
    except HYDRA_ERRORS as error:
        raise UserError(explain(error)) from error
    except SystemExit as stop:
        if stop.code == 2:  # from Hydra's own parser
            raise UsageError(f"Cannot read the options {' '.join(flags)}. --help lists the valid ones.") from stop
        raise
    return 0


def help_text() -> str:
    train = invocation("train")
    loader = loader_for(None)
    groups = [f"  {name + '=':11}{', '.join(loader.get_group_options(name))}" for name in GROUPS]
    keys = []
    for setting in settings(RunConfig()):
        choices = f" ({', '.join(setting.rule.choices)})" if setting.rule.choices else ""
        keys.append(f"  {setting.key + '=' + show(setting.default):30} {setting.rule.help}{choices}")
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
            "  --json                         Print the answer as one JSON object, and all messages on standard error",
            "  --cfg job                      Show the config that Hydra composes from the files",
            "  --config-dir FOLDER            Look for your own config files in this folder, instead of conf/",
            "  --hydra-help                   List the other flags of Hydra",
        ]
    )


def _check_flags(flags: list[str]) -> None:
    for flag in flags:
        key, _, value = flag.lstrip("-").replace("-", "_").partition("=")
        if key in (*config_keys(), *GROUPS):
            example = "true" if key in ("dry_run", "force") else "VALUE"
            raise UserError(f"{flag} is not a flag. Write {key}={value or example}.")


def _check_packages(overrides: list[str]) -> None:
    if "hydra/launcher=slurm" in overrides and find_spec("submitit") is None:
        raise UserError("hydra/launcher=slurm needs an extra package: python -m pip install hydra-submitit-launcher")
    if "hydra/sweeper=optuna" in overrides and find_spec("optuna") is None:
        raise UserError("hydra/sweeper=optuna needs an extra package: python -m pip install hydra-optuna-sweeper")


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
