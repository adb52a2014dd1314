"""What a table could have shown, and how many subjects it would take to show more."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from cotaxa.analyses.network.fitted import Estimate
from cotaxa.errors import CotaxaError
from cotaxa.latent.dependence.partial import Attenuation, tail_factor

POWER = 0.8


def z_needed(fdr: float, selected: int, tests: int) -> float:
    """The mean z at which one more test is selected four times in five, by its p-value."""
    return float(ndtri(POWER) - ndtri(fdr * min(selected + 1, tests) / tests / 2))


def typical(attenuation: Attenuation) -> Attenuation:
    """That of the median pair."""
    return Attenuation(*np.median(attenuation, axis=1))


@dataclass(frozen=True)
class Power:
    """The reach of the test for the median pair of taxa, at a power of 80%.

    It is stated for a negative association, which zeros make the harder to find.
    """

    samples: int
    subjects: int
    """The independent units."""
    effective_samples: float
    """The independent samples that would give the same standard error."""
    error: float
    """Of the partial correlation of the scores."""
    sampling_share: float
    """The share of its variance that more samples would lower."""
    attenuation: Attenuation
    z_needed: float

    @classmethod
    def of(cls, estimate: Estimate, fdr: float) -> Self:
        partial, samples = estimate.partial, np.array(estimate.effective_samples)
        z = z_needed(fdr, int((estimate.q <= fdr).sum()), estimate.q.size)
        return cls(
            estimate.units.size,
            int(estimate.units.max()) + 1,
            estimate.effective_samples,
            float(np.median(partial.error)),
            float(np.median(partial.sampling_error / partial.error) ** 2),
            typical(partial.attenuation),
            z * float(tail_factor(np.array(z), samples, np.array(0.0))),
        )

    @property
    def smallest_detectable(self) -> float:
        """The weakest partial correlation within reach. 0.99 means that none is."""
        return -float(self.attenuation.latent(np.array(-self.z_needed * self.error)))

    def samples_needed(self, partial_correlation: float) -> float:
        """About how many samples like these it takes. Infinite for one too weak to be an edge."""
        if not 0 < abs(partial_correlation) < 1:
            raise CotaxaError(
                f"Give a partial correlation between -1 and 1, not 0; got {partial_correlation}."
            )
        wanted = float(self.attenuation.observed(-abs(partial_correlation))) / self.z_needed
        spare = (wanted / self.error) ** 2 - (1 - self.sampling_share)
        return math.ceil(self.samples * self.sampling_share / spare) if spare > 0 else math.inf

    def subjects_needed(self, partial_correlation: float) -> float:
        """About how many subjects it takes, if each is sampled as often as these were."""
        samples = self.samples_needed(partial_correlation)
        return samples if math.isinf(samples) else math.ceil(samples * self.subjects / self.samples)
