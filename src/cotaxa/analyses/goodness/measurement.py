"""The steps between a sample's true composition and the numbers that a family is fitted to."""

from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np

from cotaxa.arrays import Array, IntArray
from cotaxa.families.base import CountModel, Model, Support
from cotaxa.families.composition import closure, with_pseudocount


@dataclass(frozen=True)
class Measurement:
    """How a table was measured. By default, exactly.

    Observed shares keep their zeros. A table simulated with more rows than `depths` goes through
    the depths again.
    """

    depths: IntArray | None = None
    """Each sample's reads, if the table was sequenced."""
    limit: float = 0.0
    """The smallest share that is seen, in a table without depths."""

    def adds_noise(self, support: Support) -> bool:
        """Whether a family's draws must be measured before they are like the data."""
        return support != "counts" and (self.depths is not None or self.limit > 0)

    def of_rows(self, rows: IntArray) -> Self:
        return self if self.depths is None else replace(self, depths=self.depths[rows])

    def observe(self, compositions: Array, rng: np.random.Generator) -> Array:
        """The shares that would be recorded for these true compositions."""
        if self.depths is not None:
            return closure(rng.multinomial(np.resize(self.depths, len(compositions)), compositions))
        if self.limit > 0:
            floor = np.minimum(self.limit, compositions.max(axis=1, keepdims=True))
            return closure(np.where(compositions < floor, 0, compositions))
        return compositions

    def simulate(self, model: Model, n: int, rng: np.random.Generator) -> Array:
        """The observed shares of `n` new samples."""
        if model.support == "counts" and self.depths is not None:
            depths = np.resize(self.depths, n)
            return closure(cast("CountModel", model).sample(n, rng, depths=depths))
        return self.observe(model.sample_compositions(n, rng), rng)

    def prepare(self, shares: Array, support: Support, pseudocount: float = 0.0) -> Any:
        """Observed shares, in the form that a family of this support is fitted to."""
        cells = shares if self.depths is None else np.rint(shares * self.depths[:, None])
        if support == "counts":
            return cells.astype(np.int64)
        return with_pseudocount(cells, pseudocount) if pseudocount else shares
