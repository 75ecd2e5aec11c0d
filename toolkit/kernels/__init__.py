"""Everything compiled: arrays in, arrays out. Nothing here imports from the layers above."""
