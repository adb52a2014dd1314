"""A fold change as a reader would say it."""


def ratio(log2: float) -> str:
    """How many times higher or lower, with the digits that a slope per day needs.

    >>> ratio(-2), ratio(7), ratio(0.01)
    ('4.0', '130', '1.007')
    """
    value = 2 ** min(abs(log2), 100)
    if value > 10:
        return f"{float(f'{value:.2g}'):,.0f}"
    digits = next((n for n in range(1, 6) if value - 1 >= 5 / 10**n), 6)
    return f"{value:.{digits}f}"
