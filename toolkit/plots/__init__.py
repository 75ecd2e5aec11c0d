"""Figures. Each function takes results and an optional `Axes`, and returns the `Axes`."""
