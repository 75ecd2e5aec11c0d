from unittest.mock import Mock

import pytest

from toolkit.kernels.exact.spectral import tree


@pytest.fixture
def forced(tune, monkeypatch):
    """Gives the spectral bound every node that it can take. Returns a count of those nodes."""
    tune(forced_bound="spectral", leaps_turn=1e3)
    monkeypatch.setattr(tree, "search", counted := Mock(wraps=tree.search))
    return lambda: sum(int(call.args[-1][0]["nodes"]) for call in counted.call_args_list)
