"""The threads, memory and time that a job asks for, from the size of its input."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Workload:
    """Each method is called by Snakemake, which passes arguments by these names.

    Each retry doubles the memory and the time.
    """

    megabytes_per_mb: float
    """Memory for each MB of input, and for each thread."""
    minutes_per_mb: float
    least_threads: int = 1
    """Each worker costs seconds of imports, so a small table gets several only for long work."""

    def threads(self, wildcards: Any, input: Iterable[str]) -> int:
        return min(16, self.least_threads + int(_megabytes(input)))

    def mem_mb(self, wildcards: Any, input: Iterable[str], threads: int, attempt: int) -> int:
        each = 300 + self.megabytes_per_mb * _megabytes(input)
        return math.ceil(700 + threads * each) << (attempt - 1)

    def runtime(self, wildcards: Any, input: Iterable[str], attempt: int) -> int:
        return math.ceil(15 + self.minutes_per_mb * _megabytes(input)) << (attempt - 1)


WORKLOADS = {
    "reading": Workload(megabytes_per_mb=40, minutes_per_mb=0.1),
    "light": Workload(megabytes_per_mb=35, minutes_per_mb=0.5),
    "fitting": Workload(megabytes_per_mb=35, minutes_per_mb=0.5),
    "resampling": Workload(megabytes_per_mb=20, minutes_per_mb=2),
    "refitting": Workload(megabytes_per_mb=20, minutes_per_mb=2, least_threads=4),
}


def _megabytes(paths: Iterable[str]) -> float:
    """Inputs that are still to be made count as empty; Snakemake asks again once they exist.

    A job that has the filtered table is sized by the work before it, not by the table's source.
    """
    files = [each for path in map(Path, paths) for each in (path, *path.rglob("*"))]
    saved = [path for path in files if path.suffix == ".pickle"]
    return sum(path.stat().st_size for path in saved or files if path.is_file()) / 1e6
