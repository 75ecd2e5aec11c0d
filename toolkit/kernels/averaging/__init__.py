"""Sums over regression models: all of them in lanes, listed ones in turn, or by a Markov chain."""
