"""Maximum-entropy sampling: the search for `det` against the two sticks, and its reach.

    python -m benchmarks.entropy [hadamard] [sizes] [linx] [bound] [--minutes 3] [--checkpoints DIR]

No run of ours or of a stick takes longer than `--minutes`. With `--checkpoints`, a run over every
size carries on from the last one. `--record` adds what was proven to entropy_optima.csv, and every
run checks itself against that file. Without the reference material there are no sticks, and only
the cases on bundled tables run. The exit status is 1 if a "must" is missed.
"""

import argparse
import csv
import math
import multiprocessing
import sys
import warnings
from functools import partial
from importlib import import_module
from pathlib import Path
from statistics import geometric_mean
from time import perf_counter

import numpy as np
from threadpoolctl import threadpool_limits

import toolkit
from benchmarks import arguments, reference
from benchmarks.timing import race

OPTIMA = Path(__file__).with_name("entropy_optima.csv")

HADAMARD = [  # the matrix, the size, and the stick's better side
    ("entropy63", 30, "drop"),
    ("entropy90", 25, "keep"),
    ("entropy90", 45, "drop"),
    ("entropy90", 60, "drop"),
    ("entropy124", 30, "keep"),
    ("entropy124", 90, "drop"),
    ("entropy124", 100, "drop"),
    ("spambase", 28, "drop"),
    ("spectf", 22, "drop"),
    ("sonar", 40, "drop"),
]
LINX = [("sonar", 30), ("entropy124", 60)]
EVERY_SIZE = {"entropy63": (10, 1), "entropy90": (600, 60), "entropy124": None}  # must, aim
STOPS = 5.0, 0.1  # seconds; the target is for the first


def read_optima():
    with open(OPTIMA) as file:
        return {(row["matrix"], int(row["size"])): row for row in csv.DictReader(file)}


def write_optima(optima):
    with open(OPTIMA, "w") as file:
        writer = csv.DictWriter(file, ["matrix", "size", "ln_det", "indices"], lineterminator="\n")
        writer.writeheader()
        writer.writerows(optima[key] for key in sorted(optima))


class Benchmark:
    def __init__(self, minutes, checkpoints):
        self.seconds, self.checkpoints, self.optima = 60 * minutes, checkpoints, read_optima()

    def search(self, name, sizes, **asked):
        """What is proven must agree with its own determinant, and with the file."""
        matrix = reference.matrix(name)
        asked = {"workers": 1, "time_limit": self.seconds, "progress": False} | asked
        found = toolkit.best_subsets(cov=matrix, sizes=sizes, criterion="det", **asked)
        for size in np.atleast_1d(sizes).tolist():
            best, members = found[size], list(found[size].indices)
            if best.proven:
                row = {"matrix": name, "size": size, "ln_det": f"{best.value:.9f}"}
                row["indices"] = " ".join(map(str, members))
                known = float(self.optima.setdefault((name, size), row)["ln_det"])
                own = np.linalg.slogdet(matrix[np.ix_(members, members)])[1]
                assert max(abs(best.value - known), abs(best.value - own)) < 1e-6, (name, size)
        return found

    def against(self, name, size, stick):
        """Print one case, and return the stick's time over ours if both finished."""
        [ours], [found] = race(partial(self.search, name, size), patience=1, rounds=3)
        best, ratio = found[size], None
        line = f"  {name:11}{size:4}{best.value:16.9f}{ours:9.3f} s"
        if not best.proven:
            line += ", unproven"
        elif reference.PRESENT:
            with multiprocessing.get_context("fork").Pool(1) as pool:
                try:
                    seconds, value = pool.apply_async(stick, (best.value,)).get(self.seconds)
                    assert abs(value - best.value) < 1e-6, (name, size)
                    ratio = seconds / ours
                    line += f"{seconds:9.2f} s{ratio:8.1f}x"
                except multiprocessing.TimeoutError:
                    line += (
                        f"   unfinished in {self.seconds:.0f} s: over {self.seconds / ours:.1f}x"
                    )
        print(line)
        return ratio

    def hadamard(self):
        print("One core against the Hadamard stick, which is given the optimum (must 3x, aim 10x)")
        if reference.PRESENT:
            stick_of("hadamard").search(np.eye(3), 2, "keep", 0.0)
        ratios = [
            self.against(name, size, partial(hadamard_stick, name, size, side))
            for name, size, side in HADAMARD
            if reference.available(name)
        ]
        if ratios := list(filter(None, ratios)):
            print(f"  geometric mean of the {len(ratios)} finished: {geometric_mean(ratios):.1f}x")
        return not ratios or geometric_mean(ratios) >= 3

    def linx(self):
        print("One core against the linx stick (must 3x, aim 15x)")
        if reference.PRESENT:
            stick_of("linx").search(reference.matrix("sonar")[:12, :12], 6)
        ratios = [
            self.against(name, size, partial(linx_stick, name, size))
            for name, size in LINX
            if reference.available(name)
        ]
        return all(ratio >= 3 for ratio in filter(None, ratios))

    def sizes(self):
        print("Every size, on two cores")
        met = True
        for name in filter(reference.available, EVERY_SIZE if reference.PRESENT else ["sonar"]):
            sizes, saving = range(1, len(reference.matrix(name))), {}
            if self.checkpoints:
                self.checkpoints.mkdir(parents=True, exist_ok=True)
                path = self.checkpoints / f"{name}.json"
                saving = {
                    "checkpoint": path,
                    "resume": toolkit.load(path) if path.exists() else None,
                }
            start = perf_counter()
            found = self.search(name, sizes, workers=2, **saving)
            seconds, left = perf_counter() - start, [k for k in sizes if not found[k].proven]
            line = (
                f"  {name:11}{len(sizes) - len(left):4} of {len(sizes)} proven in {seconds:.1f} s"
            )
            line += " more" if saving.get("resume") is not None else ""
            line += f", with {left[0]} to {left[-1]} left" if left else ""
            if targets := EVERY_SIZE.get(name):
                line += " (must {} s, aim {} s)".format(*targets)
                met &= not left and seconds <= targets[0]
            print(line)
        return met

    def bound(self):
        print(
            f"The gap of one core after {STOPS[0]:g} s, over linx's at the root (must 1.2), "
            f"and after {STOPS[1]:g} s"
        )
        met = True
        for name, size, *_ in HADAMARD + LINX:
            if reference.available(name):
                gaps, ratios = zip(*(self.gap(name, size, stop) for stop in STOPS), strict=True)
                print(f"  {name:11}{size:4}  {gaps[0]:30}{gaps[1]}")
                met &= ratios[0] <= 1.2
        return met

    def gap(self, name, size, seconds):
        """That of a stopped search, in words and over the stick's at the root."""
        best = self.search(name, size, time_limit=seconds)[size]
        if best.proven:
            return "proven", 0.0
        optimum = float(self.optima.get((name, size), {"ln_det": best.value})["ln_det"])
        gap = best.bound - optimum
        if not reference.PRESENT:
            return f"{gap:.3f}", 0.0
        root = stick_of("linx").root(reference.matrix(name), size)[2] - optimum
        return f"{gap:.3f} against {root:.3f}: {gap / root:.2f}", gap / root


def stick_of(name):
    sys.path.append(str(reference.FOLDER))
    return import_module(name)


def hadamard_stick(name, size, side, optimum):
    search = partial(stick_of("hadamard").search, reference.matrix(name), size, side, optimum)
    [seconds], [(value, _)] = race(search, patience=0.5, rounds=3)
    return seconds, value


def linx_stick(name, size, _):
    search = partial(stick_of("linx").search, reference.matrix(name), size)
    [seconds], [(value, _)] = race(search, rounds=1)
    return seconds, value


def main():
    parts = ["hadamard", "sizes", "linx", "bound"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=3.0, help="the limit of each run")
    parser.add_argument("--checkpoints", type=Path, help="a folder for the runs over every size")
    parser.add_argument("--record", action="store_true", help=f"add new optima to {OPTIMA.name}")
    asked = arguments.parse(parser, parts)
    if not 0 < asked.minutes < math.inf:
        parser.error("--minutes must be positive")
    warnings.filterwarnings("ignore", "The search reached its time limit")
    benchmark = Benchmark(asked.minutes, asked.checkpoints)
    benchmark.search("sonar", 35)  # compiles or loads the kernels
    met = []
    with threadpool_limits(1):
        for part in asked.parts or parts:
            met.append(getattr(benchmark, part)())
            if asked.record:  # at once, so that Ctrl-C in a later part loses no proof
                write_optima(benchmark.optima)
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
