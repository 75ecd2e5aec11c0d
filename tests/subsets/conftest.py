from collections import Counter

import numpy as np
import pytest

from toolkit.subsets.ledger import Ledger


@pytest.fixture
def slice_length(monkeypatch):
    """Sets the work of every slice, so that a small search can be as long as a test needs.

    A stack that comes back unchanged, having spent it all on a rebuild, gets twice as much.
    """
    slice_of = Ledger.slice_of

    def set_to(work):
        visits = Counter()

        def shortened(ledger, stack, _):
            visits[stack.tobytes()] += 1
            budget = work * 2.0 ** (visits[stack.tobytes()] - 1)
            return slice_of(ledger, stack, work)._replace(budget=np.array([budget]))

        monkeypatch.setattr(Ledger, "slice_of", shortened)

    return set_to
