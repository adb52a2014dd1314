"""Lists in a sentence, for the report and for the cells of result files."""

from collections.abc import Iterable


def series(items: Iterable[str], most: int | None = None, last_by: str = "and") -> str:
    """The items as a sentence lists them. Those beyond the first `most` are only counted.

    >>> series("abc"), series("abcde", 2)
    ('a, b and c', 'a, b and 3 more')
    """
    listed = list(items) or [""]
    if most is not None and len(listed) > most:
        listed[most:] = [f"{len(listed) - most:,} more"]
    *first, last = listed
    return f"{', '.join(first)} {last_by} {last}" if first else last
