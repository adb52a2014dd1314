"""From a table's values to each taxon's latent normal scores."""

from cotaxa.latent.scores.depths import as_reads
from cotaxa.latent.scores.normal import Scores, latent_scores, scores_given

__all__ = ["Scores", "as_reads", "latent_scores", "scores_given"]
