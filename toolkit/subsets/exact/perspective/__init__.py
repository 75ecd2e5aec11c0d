"""The perspective bound: its diagonal, its memory, and its slices."""
