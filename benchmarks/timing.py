"""Timing for ratios."""

import math
from time import perf_counter


def race(*calls, patience=6.0, rounds=5):
    """The least seconds of each call, and what each returned.

    The calls take turns, so that a busy spell hits all alike, until `patience` seconds have passed.
    """
    seconds, answers, end = [math.inf] * len(calls), [None] * len(calls), perf_counter() + patience
    for _ in range(rounds):
        for i, call in enumerate(calls):
            start = perf_counter()
            answers[i] = call()
            seconds[i] = min(seconds[i], perf_counter() - start)
        if perf_counter() > end:
            break
    return seconds, answers
