"""The time of `effects` beside scikit-bio's ANCOM-BC, and its memory on a large table."""

import sys

import numpy as np
import pandas as pd

import cotaxa
from benchmarks.measure import command_cost, cpu_seconds, show


def table(samples: int, taxa: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Log-normal abundances at about 20,000 reads. A tenth of the taxa rise fourfold in one arm."""
    rng = np.random.default_rng(0)
    second = np.arange(samples) % 2 == 1
    abundance = np.exp(rng.normal(0, 2, taxa) + rng.normal(0, 1.5, (samples, taxa)))
    abundance[second, : taxa // 10] *= 4
    depths = rng.lognormal(np.log(20_000), 0.5, (samples, 1))
    counts = rng.poisson(abundance / abundance.sum(axis=1, keepdims=True) * depths)
    return pd.DataFrame(counts), pd.DataFrame({"arm": np.where(second, "b", "a")})


def timings(samples: int, taxa: int) -> dict[str, object]:
    from skbio.stats.composition import ancombc  # kept out of the process whose memory is measured

    counts, arms = table(samples, taxa)
    jobs = {
        "cotaxa": lambda: cotaxa.effects(counts, arms),
        "as declared": lambda: cotaxa.effects(counts, arms, subject=False),
        "ANCOM-BC": lambda: ancombc(counts + 1, arms, "arm"),
    }
    seconds = {name: min(cpu_seconds(job)[0] for _ in range(9)) for name, job in jobs.items()}
    ratio = seconds["cotaxa"] / seconds["ANCOM-BC"]
    return {"table": f"{samples} x {taxa}", **seconds, "ratio": ratio}


def main() -> None:
    show("CPU seconds", pd.DataFrame([timings(160, 100), timings(1000, 500)]))
    script = "import cotaxa, benchmarks.effects_speed as b; cotaxa.effects(*b.table(20_000, 500))"
    show("20,000 x 500", pd.DataFrame([command_cost([sys.executable, "-c", script])]))


if __name__ == "__main__":
    main()
