"""From comparisons to a LaTeX project and its PDF. Like the aggregator, it reads runs and never imports torch."""
