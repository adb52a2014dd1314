"""What makes a latent copula's samples differ in kind: covariates, hidden clusters, subjects."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from cotaxa.arrays import Array, IntArray
from cotaxa.errors import CotaxaError
from cotaxa.families.composition import frozen
from cotaxa.families.counts.covariates import Covariate, mixed
from cotaxa.families.counts.dirichlet_multinomial import as_depths, typical_depths
from cotaxa.latent.scores.margins import KNOTS
from cotaxa.latent.simulation.copula import CopulaFit
from cotaxa.latent.simulation.means import STRETCH, along, means_of
from cotaxa.study.design import Design

_ARRAYS = ("effects", "normal_scores", "persistence")


@dataclass(frozen=True, eq=False)
class Population:
    """The arrays are those of `CopulaFit`: a row for each taxon, and one for the depth."""

    covariates: tuple[Covariate, ...]
    cluster: Covariate
    effects: Array
    normal_scores: Array
    persistence: Array
    subject: str | None
    """The name of the column of subjects, if any subject had two samples."""
    repeats: IntArray
    """Evenly spaced quantiles of a subject's number of samples."""

    @classmethod
    def of(
        cls, fit: CopulaFit, design: Design, covariates: tuple[Covariate, ...], terms: Array
    ) -> Self:
        labels = pd.Series(pd.Categorical(fit.clusters), name="cluster")
        cluster, _ = Covariate.fit(labels.cat.rename_categories(str), terms, design.subjects)
        repeats, subject = typical_depths(np.bincount(design.subjects)[:, None]), None
        if design.subject is not None and design.n_subjects < len(labels):
            subject = str(design.subject.name)
        arrays = fit.effects, fit.normal_scores, fit.persistence
        return cls(covariates, cluster, *arrays, subject, repeats if subject else repeats[:1])

    def inherit(self, shared: Array, own: Array, rng: np.random.Generator) -> Array:
        """Samples' normals, from their subjects' and their `own`, with samples in columns.

        The last rows are those of the covariates and the cluster. The others may be left out.
        """
        columns = (*self.covariates, self.cluster)
        first = len(own) - len(columns)
        rows = zip(columns, shared[first:], own[first:], strict=True)
        return np.vstack(
            [
                mixed(shared[:first], own[:first], self.persistence[:first, None]),
                *(column.inherit(theirs, mine, rng) for column, theirs, mine in rows),
            ]
        )

    def complete(self, normals: Array, given: dict[str, Array]) -> tuple[list[Array], Array]:
        """The values of the covariates and the cluster, drawn unless `given`, and their terms."""
        values, terms = [], np.ones((normals.shape[1], 1))
        for each, row in zip((*self.covariates, self.cluster), normals, strict=True):
            known = each is not self.cluster and each.name in given
            values.append(given[each.name] if known else each.draw(terms, row))
            terms = np.column_stack([terms, each.terms(values[-1])])
        return values, terms

    def scores(self, residuals: Array, normals: Array, given: dict[str, Array]) -> Array:
        """The normal scores z of the taxa and the depth, with samples in columns."""
        if self.effects.shape[1] == 1:
            return residuals
        means = means_of(self.effects, self.complete(normals, given)[1])
        return along(self.normal_scores, (means + residuals) / STRETCH)

    def to_dict(self) -> dict[str, Any]:
        return {
            "covariates": [each.to_dict() for each in self.covariates],
            "cluster": self.cluster.to_dict(),
            **{name: getattr(self, name).tolist() for name in (*_ARRAYS, "repeats")},
            "subject": self.subject,
        }

    @classmethod
    def from_dict(cls, fields: dict[str, Any], taxa: int) -> Self:
        found, terms = [], 1
        for each in (*fields["covariates"], fields["cluster"]):
            found.append(Covariate.from_dict(each, terms))
            terms += found[-1].knots.size - 1
        effects, scores, persistence = (frozen(fields[name]) for name in _ARRAYS)
        shapes = (taxa + 1, terms), (taxa + 1, len(KNOTS)), (taxa + 1,)
        if (effects.shape, scores.shape, persistence.shape) != shapes or not (
            np.isfinite(effects).all()
            and np.isfinite(scores).all()
            and ((persistence >= 0) & (persistence <= 1)).all()
        ):
            raise CotaxaError("the population's arrays do not fit its taxa and covariates.")
        subject = None if fields["subject"] is None else str(fields["subject"])
        repeats = as_depths(fields["repeats"])
        return cls(tuple(found[:-1]), found[-1], effects, scores, persistence, subject, repeats)


def fit_covariates(design: Design) -> tuple[tuple[Covariate, ...], Array]:
    """The covariates, and a constant followed by their terms.

    Those that are fixed for a subject come first, so that no draw makes them depend on one that
    varies.
    """
    varies = design.covariates.groupby(design.subjects).nunique().max() > 1
    found, terms = [], np.ones((len(design.samples), 1))
    for name in varies.sort_values(kind="stable").index:
        covariate, terms = Covariate.fit(design.covariates[name], terms, design.subjects)
        found.append(covariate)
    return tuple(found), terms
