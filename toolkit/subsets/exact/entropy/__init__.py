"""The set-up and the slices of the search for the largest determinant."""
