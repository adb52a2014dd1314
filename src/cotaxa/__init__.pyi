# The public names. `__init__.py` reads this file, and loads each name on its first use.

from .analyses.combine.stage import combine as combine
from .analyses.community.estimate import community as community
from .analyses.effects.estimate import effects as effects
from .analyses.effects.power import power as power
from .analyses.goodness.bootstrap import goodness_of_fit as goodness_of_fit
from .analyses.goodness.intervals import intervals as intervals
from .analyses.goodness.repeated import repeated_test as repeated_test
from .analyses.mixtures.equalities import find_equalities as find_equalities
from .analyses.network.estimate import network as network
from .errors import ConvergenceError as ConvergenceError
from .errors import CotaxaError as CotaxaError
from .families.copulas.fgm_copula import FGMCopula as FGMCopula
from .families.copulas.gaussian_copula import GaussianCopula as GaussianCopula
from .families.counts.dirichlet_multinomial import (
    DirichletMultinomial as DirichletMultinomial,
)
from .families.counts.latent_copula import LatentCopula as LatentCopula
from .families.counts.mixture.model import DMMixture as DMMixture
from .families.saved import load_model as load_model
from .families.simplex.dirichlet import Dirichlet as Dirichlet
from .families.simplex.logistic_normal import LogisticNormal as LogisticNormal
from .families.simplex.msig import MSIG as MSIG
from .families.simplex.zero_inflated_msig import ZeroInflatedMSIG as ZeroInflatedMSIG
from .tables.read import read_table as read_table
from .tables.table import Table as Table

__version__: str
from .analyses.goodness.stage import compare_models as compare_models
from .analyses.margins.stage import compare_margins as compare_margins
from .analyses.mixtures.types import find_types as find_types
from .analyses.models.stage import fit_models as fit_models
from .analyses.paper.stage import reproduce_paper as reproduce_paper
