"""One linear model for any responses, with errors from the design's levels of grouping."""

from cotaxa.analyses.regression.fit import Estimate, Regression
from cotaxa.analyses.regression.levels import levels_of
from cotaxa.analyses.regression.table import regress

__all__ = ["Estimate", "Regression", "levels_of", "regress"]
