"""Choosing a regression's size and ridge by cross-validation.

The selection is repeated for each split of the rows and each ridge. Such a pair is a *lane*, and
NumPy moves all lanes side by side. The last split trains on every row, and starts the proof.

`splits` divides the rows, `pools` narrows a wide table, `fits` fits the lanes' subsets, `paths`
improves them size by size, and `choice` decides. `search` adds the proof.
"""
