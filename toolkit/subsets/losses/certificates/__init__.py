"""Lower bounds on the loss of a family of subsets: what an unproven answer is measured against.

A family is every subset of one size that holds the `included` variables and takes the rest from
the `free` ones. Each bound widens the family to one whose best member can be computed, and then
subtracts what rounding could have added. `forms.FORMS` names each loss's bounds, `rounding`
derives the margins that they share, and `problem.floors` applies them under constraints.
"""
