"""Doubts about a study's metadata, which the user should look into."""

from typing import NamedTuple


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
