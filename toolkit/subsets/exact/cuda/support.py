"""What a search on a card needs, and the refusals where that is lacking."""

from concurrent.futures import Executor
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from toolkit.inputs.messages import joined
from toolkit.kernels.space import is_quadratic
from toolkit.subsets.exact.state import SearchState
from toolkit.subsets.problem.criteria import CRITERIA

INSTALL = "pip install 'principal-toolkit[cuda]'"
ON_THE_PROCESSOR = "leave out device= to search on the processor"
WORKER_WAIT = 5.0  # seconds; a worker that takes longer to answer refuses its first slice instead


def check(state: SearchState, method: str, executor: Executor | None) -> None:
    """Refuse a search that no card takes, and one that has no card where it would run."""
    problem = state.problem
    if method != "exact":
        raise ValueError(
            f"device='cuda' belongs to method='exact', not to {method!r}. Leave one of them out."
        )
    taken = [repr(name) for name, criterion in CRITERIA.items() if is_quadratic(criterion.form)]
    if repr(problem.criterion) not in taken:
        raise ValueError(
            f"device='cuda' does not take the criterion {problem.criterion!r}, which has no "
            f"spectral bound. Use one of {joined(taken)}, or {ON_THE_PROCESSOR}."
        )
    widths = [width for size in state.goal.sizes for width in problem.widths(size)[:1]]
    adds = {width: width - len(problem.include) for width in widths}
    targets = {width: len(problem.space(width).targets) for width in widths if adds[width] > 1}
    if targets and all(count < adds[width] for width, count in targets.items()):
        raise ValueError(
            "device='cuda' needs at least as many targets or components as there are columns to "
            f"add, and this {problem.criterion!r} has {max(targets.values())}. With fewer the "
            f"spectral bound says nothing, so {ON_THE_PROCESSOR}."
        )
    if executor is None:
        require_card()
    else:
        with suppress(TimeoutError):
            executor.submit(require_card).result(WORKER_WAIT)


def require_card() -> None:
    """Raise unless this process has the extra, a driver and a card."""
    if find_spec("numba_cuda") is None:
        raise ImportError(
            f"device='cuda' needs the package numba-cuda. Run {INSTALL}, or {ON_THE_PROCESSOR}."
        )
    if lack := import_module("toolkit.kernels.cuda.runtime").what_is_lacking():
        cause, way_out = lack
        raise RuntimeError(f"device='cuda' {cause}. {way_out}, or {ON_THE_PROCESSOR}.")


@cache
def load() -> ModuleType:
    """The module `kernels.cuda.card`, with its kernel compiled."""
    require_card()
    cards = import_module("toolkit.kernels.cuda.card")
    cards.compile_kernel()
    return cards
