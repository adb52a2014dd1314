"""Every analysis, in the report's order. A new one needs its line here, a rule and a script."""

from importlib import import_module

from cotaxa.analyses.analysis import Analysis

_PACKAGES = (
    "paper",
    "community",
    "effects",
    "network",
    "mixtures",
    "goodness",
    "models",
    "margins",
    "combine",
)

_DECLARED = (import_module(f"cotaxa.analyses.{name}").ANALYSIS for name in _PACKAGES)
ANALYSES: dict[str, Analysis] = {analysis.name: analysis for analysis in _DECLARED}
