"""The look of every figure."""

from typing import Any

STYLE: dict[Any, object] = {
    "text.parse_math": False,  # Labels and categories are users' text, and may hold a "$".
    "pdf.fonttype": 42,  # TrueType, which publishers ask for.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.titlesize": "medium",
    "grid.alpha": 0.3,
    "errorbar.capsize": 2,
    "lines.markersize": 4.5,
}
