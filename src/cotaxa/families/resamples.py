"""A model estimated again on resampled subjects, for the intervals of whatever it gives."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Generic, Protocol, Self, TypeVar

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from cotaxa.arrays import Array, IntArray
from cotaxa.errors import ConvergenceError, CotaxaError
from cotaxa.families.composition import Data, Taxon
from cotaxa.seeds import Seed
from cotaxa.study.subjects import resample, thin

T = TypeVar("T")
M = TypeVar("M", bound="Refittable")

MOST_ATTEMPTS = 20
LEAST_DRAWN = 30


class Refittable(Protocol):
    title: ClassVar[str]
    taxa: tuple[Taxon, ...]

    def reestimate(self, y: Data, *, rng: Seed = None) -> Self: ...


def retried(attempt: Callable[[], T], failure: str) -> tuple[T, int]:
    """The first result of a fit to a random table, and how many tables were refused before it."""
    for failed in range(MOST_ATTEMPTS):
        try:
            return attempt(), failed
        except CotaxaError as error:
            reason = str(error)
    raise ConvergenceError(f"{failure} {MOST_ATTEMPTS} times in a row. {reason}")


@dataclass(frozen=True, eq=False)
class Resamples(Generic[M]):
    """Of about `most_samples` rows at most. The spread of smaller ones is rescaled."""

    model: M
    data: Array
    subjects: IntArray
    most_samples: int

    @cached_property
    def total(self) -> int:
        return np.unique(self.subjects).size

    @property
    def drawn(self) -> int:
        """Drawing one subject fewer removes the bootstrap's downward bias of a variance."""
        share = self.total * self.most_samples // len(self.data)
        return min(self.total - 1, max(LEAST_DRAWN, share))

    @property
    def scale(self) -> float:
        """From the resamples' standard deviation to the standard error."""
        return float(np.sqrt(self.drawn / (self.total - 1)))

    def critical(self, resamples: int) -> float:
        """Student's t for a 95% interval. It allows for the numbers of resamples and subjects."""
        return float(stdtrit(1 / (1 / (resamples - 1) + 1 / (self.total - 1)), 0.975))

    def fitted(self, rows: IntArray | slice, rng: np.random.Generator) -> M:
        frame = pd.DataFrame(self.data[rows], columns=self.model.taxa)
        return self.model.reestimate(frame, rng=rng)

    def one(self, measure: Callable[[M], T], rng: np.random.Generator) -> tuple[T, int]:
        """`measure` of the fit to one resample, and how many resamples failed first."""

        def attempt() -> T:
            rows = resample(self.subjects, self.drawn, rng)
            if self.most_samples < len(self.data):
                rows = rows[thin(self.subjects[rows], 2 * self.most_samples, rng)]
            return measure(self.fitted(rows, rng))

        failure = f"The {self.model.title} has no interval: it could not be fitted to a resample"
        return retried(attempt, failure)
