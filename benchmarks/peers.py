"""The exact search on one core, beside R's subselect, leaps and lmSubsets.

python -m benchmarks.peers [subselect] [leaps] [lmSubsets] [--quick] [--every] [--limit SECONDS]

A package that is not installed is skipped. Neither side's time includes its start-up or reading
the input. R runs once; our time is the least of five whole calls, checks included.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import scipy.linalg  # noqa: F401  (so that its BLAS is loaded before threads are limited)
from threadpoolctl import threadpool_limits

import toolkit
from benchmarks import reference
from benchmarks.reference import Case

TARGETS = {"leaps": 500, "lmSubsets": 30}
SUBSELECT_FINISHES = [
    Case("wdbc", "rm", 10),
    Case("wdbc", "gcd", 10),
    Case("ionosphere", "gcd", 10),
]

# Each script prints the seconds, and then a line of positions for each size.
PRELUDE = """
suppressMessages(library({peer})); a <- commandArgs(TRUE); k <- as.integer(a[2])
z <- unname(as.matrix(read.csv(a[1], header = FALSE)))
timed <- function(call) cat(system.time(call)[["elapsed"]], "\\n")
"""
SCRIPTS = {
    "subselect": """
more <- if (a[3] == "gcd") list(pcindices = 1:5)
asked <- c(list((z + t(z)) / 2, k, k, criterion = toupper(a[3]), timelimit = 1e6), more)
timed(found <- do.call(eleaps, asked))
cat(found$bestsets - 1, "\\n")
""",
    "leaps": """
timed(found <- regsubsets(z[, -1], z[, 1], nvmax = k, really.big = TRUE))
for (size in 1:k) cat(which(summary(found)$which[size, -1]), "\\n")
""",
    "lmSubsets": """
frame <- setNames(data.frame(z), paste0("x", 1:ncol(z) - 1))
timed(found <- lmSubsets(x0 ~ ., frame, nmax = k + 1))
for (size in 1:k) cat(sub("x", "", variable.names(found, size = size + 1)[-1]), "\\n")
""",
}


def version(peer):
    """The installed version of an R package, or None."""
    if not shutil.which("Rscript"):
        return None
    probe = ["Rscript", "-e", f"cat(format(packageVersion('{peer}')))"]
    return subprocess.run(probe, capture_output=True, text=True).stdout or None


def run_r(peer, code, table, *arguments, limit=None):
    """A script's seconds and its other lines. Raises TimeoutExpired at the limit."""
    with tempfile.TemporaryDirectory() as folder:
        data, script = Path(folder, "table.csv"), Path(folder, "peer.R")
        np.savetxt(data, table, delimiter=",")
        script.write_text(PRELUDE.format(peer=peer) + code)
        answer = subprocess.check_output(
            ["Rscript", script, data, *map(str, arguments)],
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
            text=True,
            timeout=limit,
        )
    seconds, *lines = answer.splitlines()
    return float(seconds), lines


def theirs(peer, table, *arguments, limit=None):
    """A peer's seconds and subsets."""
    seconds, lines = run_r(peer, SCRIPTS[peer], table, *arguments, limit=limit)
    return seconds, [tuple(sorted(map(int, line.split()))) for line in lines]


def ours(**question):
    def search():
        return toolkit.best_subsets(**question, workers=1, time_limit=None, progress=False)

    subsets = [best.indices for best in search()]
    return min(timeit.repeat(search, number=1, repeat=5)), subsets


def compare(case, peer, own):
    """Print a row, and return the ratio of the times and whether the subsets agree."""
    ratio, same = peer[0] / own[0], peer[1] == own[1]
    verdict = "the same subsets" if same else f"OTHER SUBSETS: {peer[1]} against our {own[1]}"
    print(f"  {case:28}{peer[0]:8.2f} s /{own[0] * 1e3:8.1f} ms ={ratio:8,.0f}x   {verdict}")
    return ratio, same


def subselect(options):
    finished = [
        case for case, row in reference.optima().items() if "subselect" in row["checked_by"]
    ]
    finished = finished or SUBSELECT_FINISHES
    cases = reference.cases() if options.every else finished
    results = []
    for case in cases[:3] if options.quick else cases:
        asked = reference.matrix(case.name), case.size, case.criterion
        try:
            peer = theirs("subselect", *asked, limit=options.limit)
        except subprocess.TimeoutExpired:
            print(f"  {case!s:28}not finished in {options.limit:g} s")
            continue
        results.append(compare(str(case), peer, ours(**case.question())))
    if results:
        mean = geometric_mean(ratio for ratio, _ in results)
        print(f"  geometric mean of the {len(results)} that it finished: {mean:,.0f}x")
    return all(same for _, same in results)


def regression(peer, options):
    table, most = toolkit.datasets.load("sonar")[0].to_numpy(), 5 if options.quick else 10
    own = ours(data=table, target=0, sizes=range(1, most + 1), criterion="r2")
    ratio, same = compare(f"sonar r2 1 to {most} of 59", theirs(peer, table, most), own)
    if options.quick:
        return same
    print(f"  target {TARGETS[peer]}x: {'met' if ratio >= TARGETS[peer] else 'MISSED'}")
    return same and ratio >= TARGETS[peer]


def run(peer, options):
    installed = version(peer)
    print(f"{peer} {installed or 'is not installed: skipped'}")
    if not installed:
        return True
    return subselect(options) if peer == "subselect" else regression(peer, options)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", nargs="*", help=f"of {', '.join(SCRIPTS)}; default: all")
    parser.add_argument("--quick", action="store_true", help="only short cases, with no target")
    parser.add_argument(
        "--every",
        action="store_true",
        help="give subselect every proven optimum, not only those that it is known to finish",
    )
    parser.add_argument("--limit", type=float, default=300, help="subselect's seconds for a case")
    options = parser.parse_args()
    if unknown := set(options.peers) - set(SCRIPTS):
        parser.error(f"no such peer: {', '.join(unknown)}")
    sys.stdout.reconfigure(line_buffering=True)
    with threadpool_limits(1):
        met = [run(peer, options) for peer in options.peers or SCRIPTS]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
