"""The names of the measures, for figures and text alike."""

from cotaxa.analyses.community.result import Community

MEASURES = {
    "richness": "richness",
    "shannon": "Shannon diversity",
    "inverse_simpson": "inverse Simpson diversity",
}
DISTANCES = {"bray-curtis": "Bray-Curtis", "jaccard": "Jaccard", "aitchison": "Aitchison"}


def at_depth(result: Community, depth: int) -> str:
    return f"at {depth:,} reads a sample" if result.has_counts else "at a common detection limit"
