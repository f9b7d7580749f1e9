"""Formats numbers for display, and chooses round ticks for axes."""

import math

MISSING = "–"


def whole(value: float) -> str:
    return f"{value:,.0f}" if math.isfinite(value) else MISSING


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float, digits: int = 0) -> str:
    """Formats a percentage. It never rounds to 0% or 100%, but writes "<1%" or ">99%"."""
    if not math.isfinite(share):
        return MISSING
    step = 10.0 ** -(digits + 2)
    if 1e-9 < share < step:
        return f"<{step:.{digits}%}"
    if 1 - step < share < 1 - 1e-9:
        return f">{1 - step:.{digits}%}"
    return f"{share:.{digits}%}"


def decimal(value: float) -> str:
    """Formats with two decimals, or with three significant digits if very small or large."""
    if math.isnan(value):
        return MISSING
    if 0.1 <= abs(value) < 1e6 or value == 0:
        return f"{value:,.2f}".replace("-", "−")
    return f"{value:.3g}".replace("-", "−")


def compact(value: float) -> str:
    """Abbreviates a number for an axis, such as "20k"."""
    for unit, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= unit:
            return f"{value / unit:g}{suffix}".replace("-", "−")
    return f"{value:g}".replace("-", "−")


def sort_key(value: float) -> str:
    """Writes a number so that JavaScript's `Number` can parse it when a table is sorted."""
    return f"{value:.10g}".replace("inf", "Infinity")


def round_ticks(low: float, high: float, least_step: float = 0.0) -> list[float]:
    """A few evenly spaced round numbers that cover `low` to `high`."""
    if high - low < 1e-300:
        high = low + 1
    rough = max((high - low) / 5, least_step)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough * 0.999)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return [index * step for index in range(first, max(last, first + 1) + 1)]
