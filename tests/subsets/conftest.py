import pytest


@pytest.fixture
def slice_length(tune):
    """Sets the work of every slice, so that a small search can be as long as a test needs.

    A stopped search then shows what the slices found, without the help of a heuristic.
    """

    def set_to(work):
        both = work, work
        tune(first_slice=work, thread_slices=both, remote_slices=both, grace=0)

    return set_to
