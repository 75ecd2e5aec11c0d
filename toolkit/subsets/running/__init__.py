"""The driver of every search: the clock, Ctrl-C, workers, compilation, progress, checkpoints."""
