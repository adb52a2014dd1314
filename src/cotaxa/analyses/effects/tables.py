"""From the fitted contrasts to the tables of a result, with their q-values."""

import numpy as np
import pandas as pd

from cotaxa.analyses.effects.meanings import describe
from cotaxa.analyses.effects.model import Fit
from cotaxa.analyses.multiple_testing import q_values, sign_q_values
from cotaxa.arrays import Array
from cotaxa.study.terms import Contrast

OVERALL_COLUMNS = ["taxon", "term", "p", "q", "selected", "label"]
COLUMNS = ["taxon", "term", "log2_fold_change", "ci_low", "ci_high", "p", "q", "selected", "bound"]
COLUMNS += ["label", "differs_in", "presence_p", "amount_p", "present", "present_in_reference"]
COLUMNS += ["absent_from", "standard_error", "standardised", "standardised_error", "freedom"]
COLUMNS += ["covariate", "level", "reference"]
VISIT_COLUMNS = ["taxon", "time", *COLUMNS[1:], "visit", "measure"]


def select(fits: list[Fit], fdr: float) -> tuple[list[Fit], dict[str, pd.DataFrame]]:
    """The contrasts with their q-values, and each term's test as a whole.

    Many pairs or visits must not give more chances of a false finding. So no contrast is selected
    before its family has a finding as a whole, and none within a level before the term itself or
    its interaction with that level's column has one.
    """
    families: dict[tuple[str, str], list[Fit]] = {}
    for fit in sorted(fits, key=lambda fit: fit.contrast.within is not None):
        within = fit.contrast.within.column if fit.contrast.within else ""
        families.setdefault((fit.contrast.term, within), []).append(fit)
    selected, overall = [], {}
    least: dict[frozenset[str], float] = {}
    for (term, within), family in families.items():
        p = _simes(np.array([fit.taxa["p"] for fit in family]))
        each = np.array([sign_q_values(fit.taxa["z"].to_numpy(), least=1) for fit in family])
        whole = np.minimum(q_values(p), len(family) * each.min(axis=0)) if family[1:] else each[0]
        columns, gate = frozenset(d.column for d in family[0].contrast.differences), whole.min()
        if within:
            parents = [least[key] for key in (columns, columns | {within}) if key in least]
            gate = max(gate, min(parents, default=0))
        else:
            overall[term] = pd.DataFrame({"p": p, "q": whole, "selected": whole <= fdr})
            least[columns] = gate
        for fit, q in zip(family, np.maximum(each, gate), strict=True):
            if not fit.contrast.is_bend:
                parts = fit.taxa["differs_in"].where(q <= fdr, "")
                taxa = fit.taxa.assign(q=q, selected=q <= fdr, differs_in=parts)
                selected.append(fit._replace(taxa=taxa))
    return selected, overall


def _simes(p: Array) -> Array:
    """Simes's test rejects if the k-th smallest of m p-values is below k a / m."""
    return np.asarray((np.sort(p, axis=0).T * len(p) / np.arange(1, len(p) + 1)).min(axis=1))


def rows_of(fit: Fit, taxa: pd.DataFrame, *, as_pair: bool = False) -> pd.DataFrame:
    """A row for each of the `taxa`. One that is set aside, or not detected, has no numbers."""
    rows = fit.taxa.set_axis(taxa.index[taxa["tested"]])
    rows = rows[rows["detected"]].reindex(taxa.index)
    return rows.assign(
        taxon=taxa["taxon"],
        label=taxa["label"],
        term=fit.contrast.name(as_pair=as_pair),
        **{name: rows[name].eq(True) for name in ("selected", "bound")},
        **{name: rows[name].fillna("") for name in ("differs_in", "absent_from")},
        **_first_difference(fit.contrast),
    )


def visit_rows(fit: Fit, taxa: pd.DataFrame) -> pd.DataFrame | None:
    """If it compares groups at a visit, or in their change from the first visit."""
    contrast = fit.contrast
    levels = [each.level for each in contrast.differences] + [contrast.within] * bool(
        contrast.within
    )
    visits = [level for level in levels if level and level.time is not None]
    if len(levels) != 2 or not visits or (contrast.within and contrast.within.time is None):
        return None
    measure = "at the visit" if contrast.within else "change from baseline"
    return rows_of(fit, taxa).assign(time=visits[0].time, visit=visits[0].label, measure=measure)


def summary(fit: Fit) -> dict[str, object]:
    """A row of `Effects.terms`."""
    contrast, rows = fit.contrast, fit.taxa
    changes, slopes = rows.loc[rows["selected"], "log2_fold_change"], contrast.differences
    slope = next((each for each in slopes if each.kind == "slope"), None)
    sizes = [side.sum() for side in contrast.sides] if contrast.sides else [np.nan] * 2
    changed, typical = (
        max(1 - 2 * (rows["p"][rows["detected"]] > 0.5).mean(), 0),
        fit.shift.mean / np.log(2),
    )
    return {
        "term": contrast.name(),
        "meaning": describe(contrast),
        "part_of": contrast.term,
        "within": contrast.within.name if contrast.within else "",
        **_first_difference(contrast),
        "per": slope.per if slope else "",
        "spread": slope.spread if slope else np.nan,
        "samples": sizes[0],
        "reference_samples": sizes[1],
        "rose": int((changes > 0).sum()),
        "fell": int((changes < 0).sum()),
        "share_changed": changed,
        "typical_log2_change": typical,
        "is_widespread": changed > 0.5 or abs(typical) * contrast.span > 1,
        "is_pairwise": contrast.is_pairwise,
    }


def _first_difference(contrast: Contrast) -> dict[str, str]:
    first = contrast.differences[0]
    level, reference = (each.label if each else "" for each in (first.level, first.reference))
    return {"covariate": first.column, "level": level, "reference": reference}


def stacked(frames: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    """Within each frame, the strongest evidence comes first."""
    if not frames:
        return pd.DataFrame(np.empty((0, len(columns)), dtype=object), columns=columns).assign(
            selected=False
        )
    ordered = [frame.sort_values(["q", "p"], kind="stable")[columns] for frame in frames]
    return pd.concat(ordered, ignore_index=True)
