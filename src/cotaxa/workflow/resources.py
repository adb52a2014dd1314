"""The threads, memory and time that a job asks for, from the size of its input."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cotaxa.analyses.community import MOST_SAMPLES
from cotaxa.workflow.layout import FILES

MOST_THREADS = 16
IMPORTS_MB = 300
SPARE_MB = 700
"""A cluster is asked for so much more, since it kills a job that exceeds its request."""
BYTES_PER_CELL, BYTES_PER_SQUARED_TAXON = 120, 500
"""Of a process in the hungriest stage, as measured at 100,000 x 500 and 2,000 x 2,000."""
BYTES_PER_BYTE_READ = 40


@dataclass(frozen=True)
class Workload:
    """Each method is called by Snakemake, which passes arguments by these names.

    Each retry doubles the memory and the time.
    """

    memory_mb: float
    """What the jobs on one machine may take together."""
    minutes_per_mb: float
    least_threads: int = 1
    """Each worker costs seconds of imports, so a small table gets several only for long work."""
    bytes_per_distance: int = 0
    """For a job that holds the distance between every two samples."""

    def threads(self, wildcards: Any, input: Iterable[str]) -> int:
        """As many workers as the work repays, and as fit in the memory beside their parent."""
        room = int(self.memory_mb / self._process_mb(input)) - 1
        return max(min(MOST_THREADS, self.least_threads + int(_megabytes(input)), room), 1)

    def memory_percent(self, wildcards: Any, input: Iterable[str], threads: int) -> int:
        """The default profile has 100 to give out. A job that needs more runs alone."""
        return min(math.ceil(100 * self._job_mb(input, threads) / self.memory_mb), 100)

    def mem_mb(self, wildcards: Any, input: Iterable[str], threads: int, attempt: int) -> int:
        return math.ceil(SPARE_MB + self._job_mb(input, threads)) << (attempt - 1)

    def runtime(self, wildcards: Any, input: Iterable[str], attempt: int) -> int:
        return math.ceil(15 + self.minutes_per_mb * _megabytes(input)) << (attempt - 1)

    def _job_mb(self, paths: Iterable[str], threads: int) -> float:
        return (threads + (threads > 1)) * self._process_mb(paths)

    def _process_mb(self, paths: Iterable[str]) -> float:
        """The analyses hold a table with its zeros, so its shape counts and not its file's size."""
        sizes = [
            samples * taxa * BYTES_PER_CELL
            + taxa**2 * BYTES_PER_SQUARED_TAXON
            + min(samples, MOST_SAMPLES) ** 2 * self.bytes_per_distance
            for samples, taxa in _shapes(paths)
        ]
        return IMPORTS_MB + (max(sizes) / 1e6 if sizes else BYTES_PER_BYTE_READ * _megabytes(paths))


def workloads(memory_gb: float) -> dict[str, Workload]:
    memory_mb = 1000 * memory_gb
    return {
        "reading": Workload(memory_mb, minutes_per_mb=0.1),
        "light": Workload(memory_mb, minutes_per_mb=0.5),
        "distances": Workload(memory_mb, minutes_per_mb=0.5, bytes_per_distance=8),
        "resampling": Workload(memory_mb, minutes_per_mb=2),
        "refitting": Workload(memory_mb, minutes_per_mb=2, least_threads=4),
    }


def _shapes(paths: Iterable[str]) -> Iterator[tuple[int, int]]:
    """The samples and taxa that the filters left, of each table among the inputs."""
    for ledger in (each for path in paths for each in Path(path).glob(f"**/{FILES}/filters.tsv")):
        *_, samples, taxa, _ = ledger.read_bytes().split(b"\t")
        yield int(samples), int(taxa)


def _megabytes(paths: Iterable[str]) -> float:
    """Inputs that are still to be made count as empty; Snakemake asks again once they exist.

    A job that has the filtered table is sized by the work before it, not by the table's source.
    """
    files = [each for path in map(Path, paths) for each in (path, *path.rglob("*"))]
    saved = [path for path in files if path.suffix == ".pickle"]
    return sum(path.stat().st_size for path in saved or files if path.is_file()) / 1e6
