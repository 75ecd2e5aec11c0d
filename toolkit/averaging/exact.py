"""The sum over every allowed model: which way is quickest, and whether there is time for it."""

import math
from functools import partial
from itertools import islice
from time import perf_counter

import numpy as np

from toolkit.averaging import enumeration
from toolkit.averaging.batches import NO_STOP, Job, Listing
from toolkit.averaging.catalogue import Catalogue
from toolkit.averaging.enumeration import Enumeration
from toolkit.averaging.totals import Totals, merged
from toolkit.subsets.running.driver import Driver, Jobs

HORIZON = 86_400.0
"""Without a time limit, a sum is exact if it takes no more seconds than this."""

TRIAL = 0.2  # the share of the time limit for which a sum may run without the prospect of an end
MOST = 0.92  # and the share that it may take in all, which leaves some for a sample if it fails
HOPELESS = 3.0  # a sum that would take so many times too long is given up at once

LONGEST_WAVE = 256  # jobs
WAVE_CELLS = 2**24  # numbers in their results


class ExactSum:
    """Jobs run in waves, and each knows the sums of the waves before. The waves are the same for
    any number of workers, and so is the result."""

    def __init__(self, catalogue: Catalogue, driver: Driver, leaders: int) -> None:
        self.catalogue = catalogue
        self.driver = driver
        self.leaders = leaders
        self.totals: Totals | None = None
        self.done = 0.0  # the share of the work
        self.listing = Listing(catalogue, leaders)
        self.plan: Listing | Enumeration = self.listing
        if catalogue.space.data is None and len(catalogue.variables) <= enumeration.MAX_VARIABLES:
            in_lanes = Enumeration(catalogue, leaders)
            if in_lanes.work <= self.listing.work:
                self.plan = in_lanes

    def run(self) -> bool:
        """Returns whether every model was summed."""
        driver = self.driver
        plan = self.plan
        if driver.does_without(plan.key, plan.load, self.listing.work_in_numpy):
            self.listing.compiled = False
            for _, job in self.listing.jobs():
                self._take([job(None, NO_STOP)])
            return True
        clock = driver.clock
        seconds = max(min(clock.left, HORIZON), driver.tuning.grace)
        if plan.least_work * 1e-9 / driver.threads > seconds:
            return False
        driver.load(plan.key, plan.load)
        return self._run_waves(clock.elapsed + MOST * seconds)

    def _run_waves(self, end: float) -> bool:
        """`end` is by the clock, and may be a little past its limit."""
        driver = self.driver
        clock = driver.clock
        trial = max(TRIAL * (end - clock.elapsed), driver.tuning.grace)
        until = trial_end = min(clock.elapsed + trial, end)
        jobs = self.plan.jobs()
        longest = min(max(WAVE_CELLS // len(self.catalogue.variables) ** 2, 4), LONGEST_WAVE)
        length = 2
        began = perf_counter()
        while wave := list(islice(jobs, length)):
            if not self._run_wave([job for _, job in wave], until):
                return False
            share = sum(share for share, _ in wave)
            self.done += share
            if all(share for share, _ in wave):
                pace = (perf_counter() - began) * min(len(wave) / driver.threads, 1) / share
                needed = pace * (1 - self.done)
                if needed > HOPELESS * (end - clock.elapsed) and length > 2:
                    return False
                until = end if needed < end - clock.elapsed else trial_end
            length = min(2 * length, longest)
            began = perf_counter()
        return True

    def _run_wave(self, wave: list[Job], until: float) -> bool:
        clock = self.driver.clock
        stop = np.zeros(1, np.int64)
        results: list[Totals | None] = [None] * len(wave)

        def call(number: int) -> None:
            results[number] = wave[number](self.totals, stop)

        calls = [partial(call, number) for number in range(len(wave))]
        deadline = clock.start + until
        finished = self.driver.run_jobs(
            Jobs(calls, stop), lambda: -math.inf if clock.interrupted else deadline
        )
        if finished:
            self._take(results)
        return finished

    def _take(self, results: list[Totals | None]) -> None:
        parts = [part for part in (self.totals, *results) if part is not None]
        self.totals = merged(parts, self.leaders)
