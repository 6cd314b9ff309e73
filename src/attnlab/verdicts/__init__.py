"""Pure functions from scores to verdicts. A sweep chooses its next runs with them, and the tables report them."""
