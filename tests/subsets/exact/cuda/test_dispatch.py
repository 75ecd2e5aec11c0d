"""Whole searches with device="cuda": on the emulated kernel, and on a card if there is one."""

import _thread
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import toolkit
from tests.kernels.cuda import stand_ins
from tests.subsets import brute
from toolkit import best_subsets
from toolkit.subsets.exact.cuda import slices, support
from toolkit.subsets.running import cards as dispatch
from toolkit.subsets.running.dispatch import Dispatcher

pytestmark = pytest.mark.processes  # they compile the kernel afresh, which one pass is enough for

on_card = partial(best_subsets, device="cuda")
LONG = {"data": brute.table(1, 22, 90), "sizes": [9, 10], "top": 2}


@pytest.fixture(params=["emulated", "real"])
def cards(request, monkeypatch, tune):
    """Nothing seeds the search, so the card has to find the winners itself."""
    module = getattr(stand_ins, request.param)()
    monkeypatch.setattr(support, "require_card", lambda: None)
    monkeypatch.setattr(support, "load", lambda: module)
    tune(seeded=False)
    return module


@pytest.fixture
def outcomes(monkeypatch):
    """Of the card's slices, which go through a pickle as they would to another process."""
    run, seen = slices.run, []

    def recorded(work):
        seen.append(run(work._replace(tasks=pickle.loads(pickle.dumps(work)).tasks)))
        return pickle.loads(pickle.dumps(seen[-1]))

    monkeypatch.setattr(slices, "run", recorded)
    return seen


@pytest.fixture
def short_slices(tune):
    """One small launch each."""
    tune(card_slices=(0, 0), card_first_nodes=25)


@pytest.fixture(scope="module")
def expected():
    return answer(best_subsets(**LONG))


def answer(found):
    return [[(s.indices, s.value, s.proven) for s in found.top(size)] for size in found.sizes]


@pytest.mark.parametrize("criterion", ["rm", "rv", "norm", "gcd", "pillai", "r2"])
def test_it_gives_what_the_processor_gives(cards, outcomes, criterion):
    asked = {"criterion": criterion, "top": 3, "include": [4], "exclude": [7]}
    if criterion in ("pillai", "r2"):
        asked["target"] = brute.table(0, 20)[:, 12:]
    data, sizes = brute.table(0, 12), [1, 2, 5, 6, 10, 11]
    found = on_card(data, sizes, **asked)
    assert answer(found) == answer(best_subsets(data, sizes, **asked))
    assert sum(outcome.nodes for outcome in outcomes) > found.nodes / 2


def test_a_hundred_variables(cards, outcomes):
    asked = {"data": brute.table(0, 100, 300), "sizes": 99}
    assert answer(on_card(**asked)) == answer(best_subsets(**asked))
    assert {(outcome.declined, len(outcome.leftovers)) for outcome in outcomes} == {(None, 0)}


def test_a_large_statistic_is_no_large_loss(cards, outcomes):
    """Until it has a subset to beat, the card takes every loss to be below `ANY_LOSS`."""
    data = brute.table(0, 9, 400)
    asked = {"data": data[:, 1:], "target": 1e3 * data[:, 0], "sizes": 1, "criterion": "wald"}
    assert answer(on_card(**asked)) == answer(best_subsets(**asked))
    assert outcomes[0].entries


@pytest.mark.parametrize("seed", [1, 2, 3, 5, 6, 9])
def test_constraints(cards, outcomes, seed):
    data, given = brute.table(seed, 10), brute.random_constraints(seed, 10)
    asked = {"sizes": sorted(brute.allowed(10, **given)), "top": 2, **given}
    assert answer(on_card(data, **asked)) == answer(best_subsets(data, **asked))
    assert outcomes


def test_swap_comes_first(monkeypatch, outcomes, expected):
    monkeypatch.setattr(support, "require_card", lambda: None)
    monkeypatch.setattr(support, "load", stand_ins.emulated)
    assert answer(on_card(**LONG)) == expected
    assert sum(len(outcome.entries) for outcome in outcomes) <= 2


def stopped(search, monkeypatch, slices_allowed, **more):
    """Ctrl-C, once so many slices have come back."""
    name = "_take_pile" if search is on_card else "_take"
    kind, back = dispatch.CardDispatcher if search is on_card else Dispatcher, []
    record = getattr(kind, name)

    def counted(self, *returned):
        record(self, *returned)
        back.append(returned)
        if len(back) == slices_allowed:
            _thread.interrupt_main()

    with monkeypatch.context() as patch:
        patch.setattr(kind, name, counted)
        with pytest.warns(UserWarning, match="was interrupted"):
            return search(**LONG, **more)


def test_a_search_goes_to_and_fro_by_checkpoints(
    cards, monkeypatch, short_slices, slice_length, expected, tmp_path
):
    path = tmp_path / "search.json"
    first = stopped(on_card, monkeypatch, 2, checkpoint=path, progress=True)
    assert first.interrupted
    for size, places in zip(first.sizes, expected, strict=True):
        assert not first[size].proven
        assert first[size].value <= places[0][1] <= first[size].bound
    assert answer(best_subsets(**LONG, resume=toolkit.load(path))) == expected
    assert answer(on_card(**LONG, resume=toolkit.load(path))) == expected

    slice_length(2e4)
    second = stopped(best_subsets, monkeypatch, 3)
    assert not second.proven
    assert answer(on_card(**LONG, resume=second)) == expected


def test_the_time_limit_calls_the_card_off_and_keeps_its_work(cards, tune, outcomes):
    tune(card_slices=(1e3, 1e3), card_last_call=60.0)
    data = np.random.default_rng(0).normal(size=(400, 70))
    with pytest.warns(UserWarning, match="time limit"):
        found = on_card(data, 30, time_limit=0.3)
    [outcome] = outcomes
    assert found.nodes == outcome.nodes > 0
    assert found[30].value < found[30].bound


def test_a_card_with_room_for_one_block_loses_nothing(
    cards, monkeypatch, tune, short_slices, expected
):
    pass_on = stopped(on_card, monkeypatch, 2)
    blocks, launch = set(), cards.Card.launch
    monkeypatch.setattr(cards.runtime, "free_bytes", lambda: 5.2e6)
    tune(card_slices=(0.25, 1.0))

    def counted(card, tasks, *more):
        blocks.add((card.blocks, len(tasks) > len(card.staged)))
        return launch(card, tasks, *more)

    monkeypatch.setattr(cards.Card, "launch", counted)
    assert answer(on_card(**LONG, resume=pass_on)) == expected
    assert (1, True) in blocks


def test_a_full_card_is_reported(cards, monkeypatch):
    monkeypatch.setattr(cards.runtime, "free_bytes", lambda: 1e3)
    data = brute.table(0, 9)
    with pytest.warns(UserWarning, match="took no part.*too little of its memory.*MiB more"):
        assert answer(on_card(data, 4)) == answer(best_subsets(data, 4))


@pytest.mark.parametrize("step", ["device_array", "launch"])
def test_the_cores_take_over_after_a_failed_allocation(cards, monkeypatch, step):
    def fail(*_):
        raise RuntimeError("[2] Call to cuMemAlloc results in CUDA_ERROR_OUT_OF_MEMORY")

    monkeypatch.setattr(cards.Card if step == "launch" else cards.cuda, step, fail)
    cards.compile_kernel()
    data = brute.table(0, 9)
    with pytest.warns(UserWarning, match="took no part.*an allocation failed"):
        assert answer(on_card(data, 4)) == answer(best_subsets(data, 4))


def test_the_budget_grows_only_when_it_was_spent(cards, monkeypatch, tune):
    tune(card_launch=1e3)  # so that every launch seems too short
    launch, budgets = cards.Card.launch, []

    def noted(card, tasks, excesses, budget, fewest_nodes):
        budgets.append(budget)
        return launch(card, tasks, excesses, budget, fewest_nodes)

    monkeypatch.setattr(cards.Card, "launch", noted)
    on_card(brute.table(0, 6), 2, top=15)  # each launch ends at once, at a survivor
    assert len(budgets) > 3
    assert set(budgets) == {budgets[0]}
    on_card(**LONG)
    assert max(budgets) > budgets[0]


@pytest.mark.parametrize(
    ("data", "size", "cause"),
    [
        (brute.table(0, 9)[:, [*range(9), 3]], 2, "linearly dependent"),
        (brute.conditioned(0, 9, 1e12), 6, "close to dependent"),
        (brute.table(0, 130, 200), 2, "more than 128 columns"),
    ],
)
def test_what_the_card_cannot_take_goes_to_the_cores_with_a_warning(cards, data, size, cause):
    with pytest.warns(UserWarning, match=f"took no part.*{cause}"):
        assert answer(on_card(data, size)) == answer(best_subsets(data, size))


def test_the_card_takes_over_once_the_cores_are_past_a_copy(cards, tune, outcomes, slice_length):
    data = brute.table(0, 16, 60)[:, [*range(16), 3]]
    wanted = answer(best_subsets(data, 7, top=2))
    slice_length(2e4)
    tune(card_takes_over=20, card_pause=0.0)
    assert answer(on_card(data, 7, top=2, workers=1)) == wanted
    assert "dependent" in outcomes[0].declined
    assert any(outcome.nodes for outcome in outcomes)


def test_a_flood_of_ties_goes_to_the_cores(cards, tune, outcomes):
    tune(card_patience=20)
    asked = {"cov": np.eye(14), "sizes": 6, "top": 2}
    assert answer(on_card(**asked)) == answer(best_subsets(**asked))
    assert "tie" in outcomes[-1].declined


def test_nodes_with_too_wide_a_margin_go_to_the_cores(cards, monkeypatch, outcomes):
    ladder_of = slices.ladder_of

    def nearly_spent(*arguments):
        ladder = ladder_of(*arguments)
        return ladder._replace(margins=ladder.margins + 0.01999)

    monkeypatch.setattr(slices, "ladder_of", nearly_spent)
    data = brute.table(0, 12)
    assert answer(on_card(data, 5, top=3)) == answer(best_subsets(data, 5, top=3))
    assert any(outcome.leftovers for outcome in outcomes)


def test_a_pile_is_shared_among_the_workers_of_a_cluster(
    cards, monkeypatch, short_slices, expected
):
    distributed, threads, holding = pytest.importorskip("distributed"), set(), cards.holding

    def noted(root):
        threads.add(threading.get_ident())
        return holding(root)

    monkeypatch.setattr(cards, "holding", noted)
    shape = {"n_workers": 2, "threads_per_worker": 1, "processes": False}
    local = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**shape, **local) as cluster, cluster.get_client() as client:
        found = on_card(**LONG | {"sizes": 10}, executor=client.get_executor())
    assert answer(found) == expected[1:]
    assert len(threads) == 2


def test_a_failing_card_leaves_the_best_so_far(cards, monkeypatch, short_slices, expected):
    launch, launches = cards.Card.launch, []

    def failing(card, *arguments):
        launches.append(launch(card, *arguments))
        if len(launches) == 3:
            raise OSError("fallen off the bus")

    monkeypatch.setattr(cards.Card, "launch", failing)
    with pytest.raises(OSError, match="bus") as failure, ThreadPoolExecutor(1) as pool:
        on_card(**LONG, executor=pool)
    assert answer(best_subsets(**LONG, resume=failure.value.best_so_far)) == expected
