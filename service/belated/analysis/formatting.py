"""Figures as people say them."""

_UNITS = [("days", 86_400), ("h", 3600), ("min", 60)]


def duration(seconds: float) -> str:
    for unit, size in _UNITS:
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 2 else f"{seconds:.1g} s"
