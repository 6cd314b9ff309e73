"""The life of one run: its plan, its lock, its record, resuming it, and sharing its training."""
