"""What a subset loses: each form of loss from its definition, and the bounds on it."""
