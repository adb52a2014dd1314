"""The text of a formula such as `diet * genotype + age`. It is read, and never evaluated."""

import re
from collections.abc import Callable

from cotaxa.errors import CotaxaError

_NAME = r"`[^`]+`|[^\s`+*:()~](?:[^`+*:()~]*[^\s`+*:()~])?"
_SUM = re.compile(r"\(*n\)*(?:[+*:]\(*n\)*)*")


def formula_columns(formula: str) -> list[str]:
    """The columns that a formula names. Anything but names, `+ * :` and brackets is refused.

    >>> formula_columns("~ (diet + body site) * `dose (mg)` + diet")
    ['diet', 'body site', 'dose (mg)']
    """
    shape = "".join(re.sub(_NAME, "n", formula).split()).removeprefix("~")
    depths = [shape[:end].count("(") - shape[:end].count(")") for end in range(len(shape) + 1)]
    if not _SUM.fullmatch(shape) or min(depths) < 0 or depths[-1]:
        raise CotaxaError(
            f"The formula {formula!r} cannot be read. Write only the names of columns, joined by "
            "+, * or : and with brackets, such as 'diet * genotype + age'. Put `backticks` round "
            "a name that has one of these signs."
        )
    return list(dict.fromkeys(name.strip("`") for name in re.findall(_NAME, formula)))


def renamed(formula: str, name_of: Callable[[str], str]) -> str:
    """`formula` without a leading `~`, and with each column as `name_of` spells it.

    >>> renamed("~ diet*`Age`", str.title)
    'Diet*`Age`'
    """

    def spelt(match: re.Match[str]) -> str:
        name = name_of(match[0].strip("`"))
        return f"`{name}`" if match[0][0] == "`" else name

    formula_columns(formula)
    return re.sub(_NAME, spelt, formula).strip().removeprefix("~").strip()
