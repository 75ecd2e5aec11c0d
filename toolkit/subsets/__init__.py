"""Best subsets of variables."""
