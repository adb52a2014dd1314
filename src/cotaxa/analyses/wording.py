"""Words that several sections share."""

from collections.abc import Callable

from cotaxa.analyses.lists import series


def count(number: int, noun: str, plural: str = "") -> str:
    """So many of a thing.

    >>> count(0, "pair"), count(1, "pair"), count(1200, "taxon", "taxa")
    ('no pairs', '1 pair', '1,200 taxa')
    """
    return f"{f'{number:,}' if number else 'no'} {noun if number == 1 else plural or noun + 's'}"


def signed(value: float) -> str:
    return number(value, "+.2f")


def percent(share: float) -> str:
    """With all its digits, as suits a setting.

    >>> percent(0.025)
    '2.5%'
    """
    return f"{100 * share:g}%"


def best_supported(shown: int, total: int) -> str:
    """A sentence to append to a caption, if it shows only some."""
    return f" These are the {shown:,} best supported of {total:,}." * (shown < total)


def p_value(value: float, floor: float = 0.0, name: str = "p") -> str:
    """A p-value in a sentence. `floor` is the least that a simulation's replicates allow.

    >>> p_value(0.0312), p_value(1 / 200, floor=1 / 200), p_value(3e-9, name="q")
    ('p = 0.031', 'p ≤ 0.005', 'q < 0.001')
    """
    if at_floor(value, floor):
        return f"{name} ≤ {value:.2g}"
    return f"{name} < 0.001" if value < 0.001 else f"{name} = {value:.2g}"


def at_floor(value: float, floor: float) -> bool:
    return floor > 0 and value <= floor * (1 + 1e-9)


def number(value: float, style: str = ",") -> str:
    """A number in one of Python's formats, with a true minus sign.

    >>> number(1200), number(0.256, ".0%"), number(0.5, ".2f")
    ('1,200', '26%', '0.50')
    """
    return format(value, style).replace("-", "\N{MINUS SIGN}")


def rounded(value: float) -> str:
    """To two significant digits, without an exponent where Python can do without.

    >>> rounded(0.01234), rounded(1234)
    ('0.012', '1,200')
    """
    return number(float(f"{value:.2g}"), ",g")


def sentence(text: str) -> str:
    """With a capital first letter. Unlike Jinja's `capitalize`, it leaves the others alone."""
    return text.strip()[:1].upper() + text.strip()[1:]


FILTERS: dict[str, Callable[..., str]] = {
    "count": count,
    "number": number,
    "p_value": p_value,
    "percent": percent,
    "rounded": rounded,
    "sentence": sentence,
    "series": series,
    "signed": signed,
}
"""What a section's template can use."""
