"""The search for the largest determinant: Hadamard's bound on either side, and linx."""
