"""Hydra in, checked frozen dataclasses out. Nothing here imports torch."""
