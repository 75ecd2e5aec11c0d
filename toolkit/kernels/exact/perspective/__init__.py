"""The perspective bound, for a trace whose cross-products have a diagonal to spare."""
