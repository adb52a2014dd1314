"""Refusals: errors whose message is meant for the user, and shown without a traceback."""

import errno
from collections.abc import Iterable
from difflib import get_close_matches


class CotaxaError(ValueError):
    """Input or settings that cannot be used. The message names the cause and the remedy."""


class ConvergenceError(CotaxaError):
    """A fit that did not reach an optimum, and so has no result."""


def nearest_names(name: object, known: Iterable[object], limit: int = 3) -> str:
    """The known names most like `name`, quoted for a message.

    >>> nearest_names("bacteriodes", ["Prevotella", "Bacteroides"], limit=1)
    "'Bacteroides'"
    """
    by_folded = {str(each).casefold(): str(each) for each in known}
    close = get_close_matches(str(name).casefold(), by_folded, n=limit, cutoff=0)
    return ", ".join(repr(by_folded[each]) for each in close)


def some(names: Iterable[object], limit: int = 3) -> str:
    """The first few of `names`, quoted for a message.

    >>> some("abcde")
    "'a', 'b', 'c' and 2 more"
    """
    texts = [str(name) for name in names]
    shown = ", ".join(repr(text if len(text) <= 80 else f"{text[:79]}…") for text in texts[:limit])
    return shown if len(texts) <= limit else f"{shown} and {len(texts) - limit:,} more"


def explain(error: CotaxaError | OSError | MemoryError) -> str:
    """The cause of `error` and its remedy, on one line."""
    if isinstance(error, MemoryError):
        return "Out of memory. Filter the table harder, use fewer cores, or find a larger machine."
    if not isinstance(error, OSError) or error.errno is None:
        return " ".join(str(error).splitlines())
    place = error.filename or "the output"
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"The disk is full, so {place} was not written. Free some space and run again."
    if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
        return f"No permission to use {place}. Change its permissions, or choose another folder."
    is_path = error.errno in (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG)
    return f"{error.strerror}: {place}. {'Check the path' if is_path else 'Try another folder'}."
