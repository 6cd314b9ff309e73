"""Options that several commands share."""

import argparse

RUN_HELP = "the run's folder, its id, the first characters of its id, or `latest`"
DEVICE_HELP = "where to compute: auto, cpu, mps, cuda or cuda:N (default: auto)"


def add_output_dir_flag(parser: argparse.ArgumentParser) -> None:
    meaning = "the folder in which to look for runs (default: outputs)"
    parser.add_argument("--output-dir", "--runs", default="outputs", metavar="FOLDER", help=meaning)


def add_plugins_flag(parser: argparse.ArgumentParser) -> None:
    meaning = "the plugin that the run was trained with; repeat the option for more files"
    parser.add_argument("--plugins", action="append", default=[], metavar="FILE", help=meaning)
