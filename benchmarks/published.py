"""PCR*'s errors against Merz and Pazzani's, on seeds that the settings were not chosen on.

    python -m benchmarks.published [SEED ...]

Each seed runs the whole protocol. The target is every cell within 15% of the published one, and a
lower error than the mean's on bodyfat and housing at 30 networks.
"""

import argparse
import time

from toolkit.experiments import error_table, paired_tests, published, replicate, run


def report(seed: int) -> bool:
    """Print one seed's ratios, and tell whether it meets the target."""
    start = time.perf_counter()
    results = replicate(seed=seed, progress=False)
    print(f"seed {seed}: {time.perf_counter() - start:.1f} s")
    met = True
    for name, trials in results.items():
        ratios = error_table(trials).loc["pcr_star"] / published(name).loc["pcr_star"]
        gain, _, p_value = paired_tests(trials).loc[("bem", 30)]
        good = ratios.between(0.85, 1.15).all() and (gain > 0 or name in ("auto_mpg", "cpu"))
        met &= good
        print(
            f"  {name:9} ours / published {' '.join(f'{ratio:.3f}' for ratio in ratios):36} "
            f"mean - PCR* at 30: {gain:6.3f}, p = {p_value:.1e}{'' if good else '  MISSED'}"
        )
    return met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", nargs="*", type=int, default=range(20))
    seeds = parser.parse_args().seeds
    run("cpu", models=2, trials=1, progress=False)  # compile
    print(f"{sum(map(report, seeds))} of {len(seeds)} seeds meet the target in all 20 cells")


if __name__ == "__main__":
    main()
