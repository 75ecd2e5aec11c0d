"""Maximum-entropy sampling: the search for `det` against the two sticks, and its reach.

    python -m benchmarks.entropy [hadamard] [sizes] [linx] [bound] [--minutes 1] [--checkpoints DIR]

No run of ours or of a stick takes longer than `--minutes`. With `--checkpoints`, a run over every
size carries on from the last one. `--record` adds what was proven to entropy_optima.csv, and every
run checks itself against that file. Without the reference material there are no sticks, and only
the cases on bundled tables run.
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

import toolkit
from benchmarks import reference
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
EVERY_SIZE = {"entropy63": "10 s, 1 s", "entropy90": "600 s, 60 s", "entropy124": "report, all"}
BOUND_SECONDS = 5.0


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
        print(line, flush=True)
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

    def linx(self):
        print("One core against the linx stick (must 3x, aim 15x)")
        for name, size in LINX:
            if reference.available(name):
                self.against(name, size, partial(linx_stick, name, size))

    def sizes(self):
        print("Every size, on two cores (must, aim)")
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
            print(line, f"({EVERY_SIZE.get(name, 'no target')})", flush=True)

    def bound(self):
        print(f"The gap after {BOUND_SECONDS:g} s on one core, over linx's at the root (must 1.2)")
        for name, size, *_ in HADAMARD + LINX:
            if reference.available(name):
                best = self.search(name, size, time_limit=BOUND_SECONDS)[size]
                optimum = float(self.optima.get((name, size), {"ln_det": best.value})["ln_det"])
                gap = best.bound - optimum
                line = f"  {name:11}{size:4}  " + ("proven" if best.proven else f"{gap:.3f}")
                if reference.PRESENT and not best.proven:
                    root = stick_of("linx").root(reference.matrix(name), size)[2] - optimum
                    line += f" against {root:.3f}: {gap / root:.2f}"
                print(line, flush=True)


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
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(parts)}; by default all")
    parser.add_argument("--minutes", type=float, default=1.0, help="the limit of each run")
    parser.add_argument("--checkpoints", type=Path, help="a folder for the runs over every size")
    parser.add_argument("--record", action="store_true", help=f"add new optima to {OPTIMA.name}")
    asked = parser.parse_args()
    if not set(asked.parts) <= set(parts) or not 0 < asked.minutes < math.inf:
        parser.error(f"the parts are {', '.join(parts)}, and --minutes must be positive")
    warnings.filterwarnings("ignore", "The search reached its time limit")
    benchmark = Benchmark(asked.minutes, asked.checkpoints)
    benchmark.search("sonar", 35)  # compiles or loads the kernels
    for part in asked.parts or parts:
        getattr(benchmark, part)()
        if asked.record:
            write_optima(benchmark.optima)


if __name__ == "__main__":
    main()
