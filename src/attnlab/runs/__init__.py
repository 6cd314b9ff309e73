"""Run folders, sweep records and identity. Nothing here imports torch."""
