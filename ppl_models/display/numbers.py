"""Format numbers for display."""

import pandas as pd


def format_number(value: float) -> str:
    if pd.isna(value):
        return ""
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e7 else f"{value:.3g}"


def format_intervals(low: pd.Series, high: pd.Series) -> list[str]:
    pairs = zip(low.mask(low.abs() < 1e-6 * high, 0.0), high, strict=True)  # not 1.65e-48
    return [
        "" if pd.isna(a) or a == b else f"{format_number(a)} to {format_number(b)}"
        for a, b in pairs
    ]
