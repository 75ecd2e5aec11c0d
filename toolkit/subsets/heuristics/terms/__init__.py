"""The five heuristics on terms, which Python steers: for constraints, ridges and the deviance."""
