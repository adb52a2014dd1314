"""What the user should look into: doubts about the metadata, and what was found undeclared."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

Role: TypeAlias = Literal["level", "batch", "entangled", "part", "quantity", "renumbered"]

TURN_OFF = "To use only what you declared, give --as-declared (`as_declared: true` in a config)."


class Check(NamedTuple):
    """Its text names the column, and quotes no value of one that the user did not name."""

    column: str
    text: str
    """Whole sentences."""

    def __str__(self) -> str:
        """
        >>> print(Check("ph", "One value of 'ph' is far from the others."))
        Check: One value of 'ph' is far from the others.
        """
        return self.text if self.text.startswith("Check") else f"Check: {self.text}"


class CheckWarning(UserWarning):
    """A `Check`, as a Python call raises it."""


UNMARKED = Check(
    "subject",
    "Many samples have a near double, as repeats of one subject do, but no column marks them, so "
    "they count as independent. If they are repeats, name the subjects with --subject. If not, "
    "give --no-subject.",
)


@dataclass(frozen=True)
class Finding:
    """A column whose labels group alike samples.

    A `level` is a random intercept and a `batch` a covariate. Three roles change nothing: an
    `entangled` column nearly restates a declared one, a `part` divides one, and a `quantity` is no
    set of labels. A declared level is `renumbered` if its labels start again `within` another.
    """

    column: str
    role: Role
    within: str = ""
    """A declared column, in each of whose values the labels are taken apart."""
    follows: str = ""
    """The declared column with which it is entangled, or of which it is a part."""
    share: float = 0.0
    """Of the variance that was left to explain."""

    @property
    def name(self) -> str:
        return f"{self.column} within {self.within}" if self.within else self.column

    @property
    def check(self) -> Check:
        column, within = repr(self.column), repr(self.within)
        alike = f"Samples that share a value of {column}{f' and of {within}' * bool(self.within)}"
        alike += f" are alike ({self.share:.0%} of the variance left)"
        texts = {
            "level": f"{alike}, so they were not counted as independent. {TURN_OFF}",
            "batch": f"{alike}, so that column was adjusted for, as a batch. That is wrong if it "
            f"is a result of what you compare. {TURN_OFF}",
            "entangled": f"{alike}, but that column nearly restates {self.follows!r}, and may "
            f"follow from it. It was not used. If it is a batch, it may cause what is put down to "
            f"{self.follows!r}: add it to --covariates.",
            "part": f"{alike}. Each value lies in one {self.follows!r}, and the same subjects go "
            f"through most of them, so they were taken for its parts: what is said of "
            f"{self.follows!r} holds for these parts together. If they are chance groupings, such "
            f"as cages or plates, add {column} to --subject.",
            "quantity": f"The samples change smoothly with {column}, which was not used. If it "
            "should be adjusted for, give it as --time or in --covariates.",
            "renumbered": f"The labels of {column} seem to start again in each {within}: samples "
            f"that share one are no more alike than others, unless they share {within} too. So "
            f"they were read within {within}. If a label does mean the same throughout, give "
            "--as-declared (`as_declared: true` in a config).",
        }
        return Check(self.column, texts[self.role])
