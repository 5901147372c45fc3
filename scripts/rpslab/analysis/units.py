"""A measured value with its unit, for a sentence."""


def with_unit(value: float, unit: str) -> str:
    """As in `412 ms` or `81,200 requests a second`."""
    if unit == "us" and value >= 1000:
        value, unit = value / 1000, "ms"
    digits = 0 if value >= 100 else 1 if value >= 10 else 2
    return f"{value:,.{digits}f} {unit.replace('/s', ' a second')}"
