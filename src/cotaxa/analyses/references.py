"""The works that the methods cite. Each one's citation, full reference and BibTeX follow."""

import re
import unicodedata
from dataclasses import dataclass


@dataclass(frozen=True)
class Reference:
    """An article. What is not known of it is left empty.

    >>> HOLMES.cited
    'Holmes et al. 2012'
    >>> print(HOLMES.bibtex[:74])
    @article{holmes2012,
      author = {Holmes, I. and Harris, K. and Quince, C.}
    """

    authors: tuple[str, ...]
    """Each as "Surname, I. J.". The last may be "others"."""
    year: int
    title: str
    journal: str = ""
    volume: str = ""
    number: str = ""
    pages: str = ""
    doi: str = ""
    url: str = ""

    @property
    def cited(self) -> str:
        """As the text cites it, without brackets."""
        names = [author.partition(",")[0] for author in self.authors]
        who = " and ".join(names) if len(names) < 3 else f"{names[0]} et al."
        return f"{who} {self.year}"

    @property
    def text(self) -> str:
        names = ", ".join(re.sub(r"[,.]|(?<=\.) ", "", author) for author in self.authors)
        lead = f"{names} ({self.year}). {self.title}"
        issue = f"({self.number})" * bool(self.number) + f": {self.pages}" * bool(self.pages)
        where = f"{self.journal} {self.volume}{issue}".strip()
        link = f"https://doi.org/{self.doi}" if self.doi else self.url
        return f"{lead.replace(', others', ', et al.')}. {f'{where}. ' * bool(where)}{link}".strip()

    @property
    def bibtex(self) -> str:
        first = unicodedata.normalize("NFKD", self.authors[0].split()[0])
        fields = {
            "author": " and ".join(self.authors),
            "title": f"{{{self.title}}}",
            "journal": self.journal,
            "year": self.year,
            "volume": self.volume,
            "number": self.number,
            "pages": self.pages.replace("-", "--"),
            "doi": self.doi,
            "url": self.url,
        }
        lines = [f"  {name} = {{{value}}}" for name, value in fields.items() if value]
        key = f"{re.sub('[^a-z]', '', first.lower())}{self.year}"
        return ",\n".join([f"@{'article' if self.journal else 'misc'}{{{key}", *lines]) + "\n}"


ANDERSON = Reference(
    ("Anderson, M. J.",),
    2001,
    "A new method for non-parametric multivariate analysis of variance",
    "Austral Ecology",
    volume="26",
    number="1",
    pages="32-46",
)
BELL_MCCAFFREY = Reference(
    ("Bell, R. M.", "McCaffrey, D. F."),
    2002,
    "Bias reduction in standard errors for linear regression with multi-stage samples",
    "Survey Methodology",
    volume="28",
    number="2",
    pages="169-181",
)
BENJAMINI_HOCHBERG = Reference(
    ("Benjamini, Y.", "Hochberg, Y."),
    1995,
    "Controlling the false discovery rate: a practical and powerful approach to multiple testing",
    "Journal of the Royal Statistical Society, Series B",
    volume="57",
    number="1",
    pages="289-300",
    doi="10.1111/j.2517-6161.1995.tb02031.x",
)
BLONDEL = Reference(
    ("Blondel, V. D.", "Guillaume, J.-L.", "Lambiotte, R.", "Lefebvre, E."),
    2008,
    "Fast unfolding of communities in large networks",
    "Journal of Statistical Mechanics: Theory and Experiment",
    volume="2008",
    number="10",
    pages="P10008",
    doi="10.1088/1742-5468/2008/10/P10008",
)
DEPENDENCE_STRUCTURE = Reference(
    ("Li, S.", "Shi, J.", "Albert, P.", "Fang, H.-B."),
    2023,
    "Dependence structure analysis and its application in human microbiome",
    "Mathematics",
    volume="11",
    number="1",
    pages="9",
    doi="10.3390/math11010009",
)
DERSIMONIAN_LAIRD = Reference(
    ("DerSimonian, R.", "Laird, N."),
    1986,
    "Meta-analysis in clinical trials",
    "Controlled Clinical Trials",
    volume="7",
    number="3",
    pages="177-188",
)
HEMERIK = Reference(
    ("Hemerik, J.", "Goeman, J. J.", "Finos, L."),
    2020,
    "Robust testing in generalized linear models by sign flipping score contributions",
    "Journal of the Royal Statistical Society, Series B",
    volume="82",
    number="3",
    pages="841-864",
    doi="10.1111/rssb.12369",
)
HOLMES = Reference(
    ("Holmes, I.", "Harris, K.", "Quince, C."),
    2012,
    "Dirichlet multinomial mixtures: generative models for microbial metagenomics",
    "PLoS ONE",
    volume="7",
    number="2",
    pages="e30126",
    doi="10.1371/journal.pone.0030126",
)
HURLBERT = Reference(
    ("Hurlbert, S. H.",),
    1971,
    "The nonconcept of species diversity: a critique and alternative parameters",
    "Ecology",
    volume="52",
    number="4",
    pages="577-586",
    doi="10.2307/1934145",
)
SHAIKH_BEYENE = Reference(
    ("Shaikh, M. R.", "Beyene, J."),
    2017,
    "Statistical models and computational algorithms for discovering relationships in microbiome "
    "data",
    "Statistical Applications in Genetics and Molecular Biology",
    volume="16",
    number="1",
    pages="1-12",
)
SNAKEMAKE = Reference(
    ("Mölder, F.", "Jablonski, K. P.", "Letcher, B.", "others"),
    2021,
    "Sustainable data analysis with Snakemake",
    "F1000Research",
    volume="10",
    pages="33",
    doi="10.12688/f1000research.29032.2",
)
STEPHENS = Reference(
    ("Stephens, M.",),
    2017,
    "False discovery rates: a new deal",
    "Biostatistics",
    doi="10.1093/biostatistics/kxw041",
)
