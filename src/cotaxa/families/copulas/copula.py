"""What both copula families share: margins, zeros, and the truncation to the simplex."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Generic, Literal, Self, TypeAlias, TypeVar, get_args

import numpy as np
import pandas as pd

from cotaxa.arrays import Array
from cotaxa.errors import ConvergenceError, CotaxaError
from cotaxa.families.base import ZERO_MEASURE, Data, FitNote, Model, Support, Taxon
from cotaxa.families.composition import as_composition, named, require_variation
from cotaxa.families.copulas.dependence import (
    Dependence,
    Points,
    dimension,
    lattice_normals,
    points,
)
from cotaxa.families.copulas.inside import largest_first, points_inside
from cotaxa.families.copulas.truncated import LEAST_MASS, fit_truncated
from cotaxa.families.probability.events import Box
from cotaxa.families.probability.forms import NormalForm
from cotaxa.margins.distributions import MARGIN_FAMILIES, Logits
from cotaxa.margins.fit import LEAST_SPREAD, fit_margins
from cotaxa.margins.margin import Margin, Margins, logits
from cotaxa.seeds import Seed

C = TypeVar("C", bound=Dependence)
Method: TypeAlias = Literal["auto", "two_stage", "truncated"]

MOST_TRUNCATED_PARTS = 6
FEWEST_TOGETHER = 10
"""The truncated fit needs every two modelled taxa to share this many samples."""
_LEAST_MASS = 1e-3
_LEAST_REMAINDER = 1e-15
"""Anything less is lost in rounding when the other parts are added up."""
_BATCH_CELLS = 2**16
_SETS = 8


@dataclass(frozen=True)
class FitRecord:
    """How a copula model was asked for and obtained."""

    asked_margins: str | None = None
    asked_method: Method = "auto"
    method: str = "given"
    remainder_floor: float = 1e-9
    """What a zero remainder is raised to: half the smallest share in the fitted data."""
    notes: tuple[FitNote, ...] = ()


@dataclass(frozen=True, eq=False, init=False)
class CopulaModel(Model, Generic[C]):
    """The first D - 1 parts have `margins` joined by a copula, given that they sum to under 1.

    The last part is the remainder. It is never zero in a draw; in data, a zero there is read as
    too small to have been seen. Each other part is absent independently, as in equation (25).
    Measure: Lebesgue on those of the first D - 1 parts that are present.
    """

    support: ClassVar[Support] = "zeros"
    measure: ClassVar[str] = ZERO_MEASURE
    pairwise: ClassVar[bool] = True

    margins: Margins
    """Before truncation. `margin(taxon)` is what the model's draws follow."""
    dependence: C
    taxa: tuple[Taxon, ...]
    fitting: FitRecord

    @classmethod
    def fit(
        cls, y: Data, *, rng: Seed = None, margins: str | None = None, method: Method = "auto"
    ) -> Self:
        """Fit the margins of all parts but the last, and the copula that joins them.

        Parameters
        ----------
        y : DataFrame or array of shape (n_samples, n_taxa)
            Shares, which may be zero. Each row sums to 1. The last column is the remainder.
        rng : int or Generator, optional
            Not used: this fit is deterministic.
        margins : {"beta", "simplex", "logit_normal", "msig"}, optional
            One family for all margins. By default each taxon gets its best by BIC.
        method : {"auto", "two_stage", "truncated"}, default "auto"
            `two_stage` is the paper's, (28) to (30), and ignores the truncation. `truncated` goes
            on to maximise the model's own likelihood. `auto` does so where that is possible.

        Returns
        -------
        GaussianCopula or FGMCopula
            Its `method` and `notes` say what was done.

        Examples
        --------
        >>> from cotaxa import Dirichlet, GaussianCopula
        >>> y = Dirichlet([2.0, 3.0, 20.0]).sample(200, rng=0)
        >>> GaussianCopula.fit(y, margins="beta").method
        'truncated'
        """
        if method not in get_args(Method):
            raise CotaxaError(f"There is no method {method!r}. Use one of {get_args(Method)}.")
        return cls._fit(y, FitRecord(margins, method), margins, method)

    def refit(self, y: Data, *, rng: Seed = None) -> Self:
        asked = self.fitting
        return self._fit(y, asked, asked.asked_margins, asked.asked_method, self)

    def reestimate(self, y: Data, *, rng: Seed = None) -> Self:
        method: Method = "two_stage" if self.method == "two_stage" else "auto"
        return self._fit(y, self.fitting, self.margins.families, method, self)

    @property
    def method(self) -> str:
        """`truncated`, `two_stage`, or `given` for a model that was not fitted."""
        return self.fitting.method

    @property
    def fit_notes(self) -> tuple[FitNote, ...]:
        return self.fitting.notes

    @property
    def mass_outside(self) -> float:
        """The chance, before truncation, that the modelled parts sum to 1 or more."""
        return 1 - self._mass[0]

    def sample(self, n: int, rng: Seed = None) -> Array:
        generator, size = np.random.default_rng(rng), dimension(self.margins.zero_probability)
        draws, tried, kept = np.empty((n, len(self.taxa))), 0, 0
        while kept < n:
            expected = (n - kept) * ((tried + 1) / (kept + 1) if tried else 1)
            batch = min(int(1.1 * expected) + 16, _BATCH_CELLS // size + 16)
            parts = self._points(generator.standard_normal((batch, size))).shares
            remainder = 1 - np.einsum("ij->i", parts)
            inside = np.flatnonzero(remainder > 0)[: n - kept]
            rows = slice(kept, kept + len(inside))
            draws[rows, :-1], draws[rows, -1] = parts[inside], remainder[inside]
            tried, kept = tried + batch, rows.stop
            if kept < n and tried * _LEAST_MASS > 2 * kept + 20:
                raise _mostly_outside()
        return draws

    def logpdf(self, y: Data) -> Array:
        parts = _modelled(as_composition(y, self.taxa)[0], self.fitting.remainder_floor)
        joint = self.dependence.log_density(_scores(self.margins, parts), parts > 0)
        return np.asarray(self.margins.logpdf(parts).sum(axis=1) + joint - np.log(self._mass[0]))

    def cdf_scores(self, size: int, rng: Seed = None) -> Array:
        absent = self.margins.zero_probability
        closed = self.dependence.cdf(np.zeros((1, len(absent))), absent) is not None
        if not closed or len(self.taxa) > MOST_TRUNCATED_PARTS:
            return super().cdf_scores(size, rng)
        shift = np.random.default_rng(rng).random(dimension(absent))
        drawn = self._points(lattice_normals(int(size / self._mass[0]) + 1, shift))
        z = np.where(drawn.present, drawn.scores, -np.inf).compress(drawn.inside, axis=0)
        return np.asarray(np.minimum(np.asarray(self.dependence.cdf(z, absent)) / self._mass[0], 1))

    def parameters(self) -> pd.Series:
        names = [name for name, _, _ in self._margin_parameters()]
        values = [value for _, value, _ in self._margin_parameters()]
        joint = self._dependence_parameters()
        return pd.Series([*values, *joint.values()], [*names, *joint])

    def parameter_bounds(self) -> tuple[Array, Array]:
        limits = [limit for _, _, limit in self._margin_parameters()]
        low, high = np.array(limits + [(-1, 1)] * len(self._dependence_parameters()), dtype=float).T
        return low, high

    def to_dict(self) -> dict[str, Any]:
        margins = [margin.to_dict() for margin in self.margins]
        fitting = asdict(self.fitting) | {"notes": self.notes}
        return {"margins": margins, **self._dependence_fields(), "fitting": fitting}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        margins = Margins.of(map(Margin.from_dict, fields["margins"]))
        notes = tuple(map(FitNote, fields["fitting"]["notes"]))
        fitting = FitRecord(**fields["fitting"] | {"notes": notes})
        dependence = cls._read_dependence(fields, len(margins))
        return cls.__new__(cls)._assemble(margins, dependence, fields["taxa"], fitting)

    @classmethod
    @abstractmethod
    def _fit_dependence(
        cls, z: Array, parts: Array, taxa: Sequence[Taxon]
    ) -> tuple[C, list[FitNote]]:
        """The second stage, and any notes on it. Scores are 0 where a part is absent."""

    @classmethod
    @abstractmethod
    def _read_dependence(cls, fields: dict[str, Any], size: int) -> C: ...

    @abstractmethod
    def _dependence_fields(self) -> dict[str, Any]: ...

    @abstractmethod
    def _dependence_parameters(self) -> dict[str, float]:
        """The copula's own parameters by name, each between -1 and 1."""

    def _assemble(
        self, margins: Margins, dependence: C, taxa: Sequence[Taxon], fitting: FitRecord
    ) -> Self:
        names = named(taxa, len(margins) + 1)
        self._set(margins=margins, dependence=dependence, taxa=names, fitting=fitting)
        return self

    @classmethod
    def _fit(
        cls,
        y: Data,
        asked: FitRecord,
        families: str | Sequence[str] | None,
        method: Method,
        parent: Self | None = None,
    ) -> Self:
        shares, taxa = as_composition(y)
        require_variation(shares)
        floor = max(float(shares.min(where=shares > 0, initial=1)) / 2, _LEAST_REMAINDER)
        parts = _modelled(shares, floor)
        margins = fit_margins(parts, families)
        z = _scores(margins, parts)
        if parent is None:
            dependence, notes = cls._fit_dependence(z, parts, taxa)
        else:  # nobody reads the notes on a replicate's dependence, and some are slow to find
            dependence, notes = parent.dependence.fit(z, parts > 0), []
        if unseen := int((shares[:, -1] == 0).sum()):
            sentence = (
                f"The remainder is zero in {unseen:,} of {len(shares):,} samples. There it was "
                f"raised to {floor:.2g}, half the smallest share in the data."
            )
            notes.append(FitNote(sentence))
        used = "two_stage"
        if method != "two_stage":
            start = None if parent is None else parent._start(len(taxa))
            try:
                margins, dependence, mass = _truncated(parts, margins, dependence, start)
                used = "truncated"
                notes += map(FitNote, _on_little_mass(mass))
            except ConvergenceError as error:
                if method == "truncated":
                    raise
                notes.append(
                    FitNote(f"{error} This is the two-stage fit, which ignores the truncation.")
                )
        fitting = replace(asked, method=used, remainder_floor=floor, notes=tuple(notes))
        return cls.__new__(cls)._assemble(margins, dependence, taxa, fitting)

    def _fitted_with(self, shares: Array, cut_off: Array, dependence: C | None) -> Self:
        """The two-stage fit to `shares` and to parts that are `cut_off`, for a step of EM.

        A given `dependence` is not fitted.
        """
        parts = np.vstack([_modelled(shares, self.fitting.remainder_floor), cut_off])
        margins = fit_margins(parts, self.fitting.asked_margins)
        dependence = dependence or self.dependence.fit(_scores(margins, parts), parts > 0)
        return (
            type(self).__new__(type(self))._assemble(margins, dependence, self.taxa, self.fitting)
        )

    def _start(self, parts: int) -> tuple[Margins, C] | None:
        """Where the truncated fit to a table of this many parts may start."""
        usable = self.method == "truncated" and len(self.taxa) == parts
        return (self.margins, self.dependence) if usable else None

    def _margin_parameters(self) -> Iterable[tuple[str, float, tuple[float, float]]]:
        margins = self.margins
        for taxon, family, first, second, zero in zip(
            self.taxa, margins.families, *margins.parameters, margins.zero_probability, strict=False
        ):
            distribution = MARGIN_FAMILIES[family]
            yield f"{distribution.names[0]}[{taxon}]", first, distribution.first_limits
            yield f"{distribution.names[1]}[{taxon}]", second, (0, np.inf)
            yield f"pi[{taxon}]", zero, (0, 1)

    def _points(self, normals: Array) -> Points:
        return points(self.margins, self.dependence, normals, self.margins.zero_probability)

    @cached_property
    def _mass(self) -> tuple[float, float]:
        """The mass inside the simplex and its standard error, from shifted sets of even points."""
        if len(self.margins) == 1:
            return 1.0, 0.0
        if len(self.taxa) <= MOST_TRUNCATED_PARTS:
            order = largest_first(self.margins)
            model = self.margins.take(order), self.dependence.reordered(order)
            sets = _shifted_sets(2**10 if len(order) == 2 else 2**12, len(order))
            masses = points_inside(*model, np.vstack(list(sets)))[1].reshape(_SETS, -1).mean(axis=1)
        else:
            size = dimension(self.margins.zero_probability)
            sets = _shifted_sets(int(np.clip(2**17 // size, 2**10, 2**14)), size)
            masses = np.array([self._points(normals).inside.mean() for normals in sets])
        if masses.mean() < _LEAST_MASS:
            raise _mostly_outside()
        return min(float(masses.mean()), 1.0), float(masses.std(ddof=1) / np.sqrt(_SETS))

    def _cdf(self, shares: Array) -> Array:
        # All that lies below a composition is inside the simplex, so truncation only rescales.
        z = self.margins.share_scores(shares[:, :-1])
        below = self.dependence.cdf(z, self.margins.zero_probability)
        return super()._cdf(shares) if below is None else np.minimum(below / self._mass[0], 1)

    def _exact_margin(self, place: int) -> Margin | None:
        if len(self.margins) > 1:
            return None
        only = self.margins[0]
        if place == 0:
            return only
        return None if only.zero_probability else only.complement()

    def _normal_form(self, box: Box) -> NormalForm:
        from cotaxa.families.copulas.events import copula_form  # numba is slow to import

        return copula_form(self.margins, self.dependence, box, self._mass)

    def _can_be_absent(self) -> list[bool]:
        return [*(self.margins.zero_probability > 0).tolist(), False]


def _shifted_sets(count: int, size: int) -> Iterator[Array]:
    return (lattice_normals(count, by) for by in np.random.default_rng(0).random((_SETS, size)))


def _modelled(shares: Array, floor: float) -> Array:
    """The parts without the remainder, scaled down to leave `floor` where it is zero."""
    return shares[:, :-1] * np.where(shares[:, -1:] < _LEAST_REMAINDER, 1 - floor, 1)


def _scores(margins: Margins, parts: Array) -> Array:
    return np.where(parts > 0, margins.scores(logits(parts)), 0.0)


def _truncated(
    parts: Array, margins: Margins, dependence: C, parent: tuple[Margins, C] | None
) -> tuple[Margins, C, float]:
    if len(margins) == 1:
        return margins, dependence, 1.0  # one share is always below 1, so nothing is cut off
    if len(margins) >= MOST_TRUNCATED_PARTS:
        raise ConvergenceError(f"The truncated fit takes at most {MOST_TRUNCATED_PARTS} parts.")
    present = (parts > 0).astype(float)
    if (present.T @ present).min() < FEWEST_TOGETHER:
        raise ConvergenceError(
            f"The truncated fit needs every two taxa together in {FEWEST_TOGETHER} samples."
        )
    if Logits(logits(parts), parts > 0).spread.min() < LEAST_SPREAD:
        raise ConvergenceError("The truncated fit needs every taxon's share to vary.")
    if parent is not None:
        with suppress(ConvergenceError):  # the two-stage fit may be the better start after all
            return fit_truncated(parts, margins, dependence, parent)
    return fit_truncated(parts, margins, dependence)


def _on_little_mass(mass: float) -> list[str]:
    if mass < 1.1 * LEAST_MASS:
        return [
            "The likelihood has no maximum within reach: it goes on rising as mass leaves the "
            f"simplex. This is the best fit that keeps about {LEAST_MASS:.0%} inside. Use its "
            "distribution, and do not interpret its parameters."
        ]
    if mass < 0.5:
        return [
            "Most of the mass is cut off, so the parameters describe the samples poorly. Read the "
            "dependence from the model's Kendall's tau."
        ]
    return []


def _mostly_outside() -> CotaxaError:
    return CotaxaError(
        f"Under {_LEAST_MASS:.1%} of this copula model's mass is inside the simplex: its margins "
        "nearly always sum to over 1. Put the most abundant taxon last, or model fewer taxa."
    )
