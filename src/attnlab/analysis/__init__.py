"""Run folders in; tables, plots and verdicts out. Nothing here imports torch."""
