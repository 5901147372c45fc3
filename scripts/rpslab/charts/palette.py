"""The one palette. Hues follow Okabe and Ito's colour-blind-safe set, at a lightness that reads on
both the light and the dark page. Wherever colour carries meaning, a shape or a word does too."""

import re

BLUE = "#2b8ad0"
ORANGE = "#e08a00"
GREEN = "#12a085"
RED = "#d9553b"
PURPLE = "#b36bb8"
SKY = "#62b8e8"
GREY = "#8b949e"
OLIVE = "#9a9a2e"
BROWN = "#a9745b"

# No blue or orange: those stand for Intel and Graviton on every page.
SERIES = (GREEN, PURPLE, RED, OLIVE, GREY, BROWN)

INTEL, GRAVITON = BLUE, ORANGE
_FIXED = {
    "intel|xeon": INTEL,
    "graviton|neoverse": GRAVITON,
    "^(richards|atbus|predicted)": PURPLE,
    "^(stock|before|leave out)$": GREY,
    "^(tuned|after|faster|keep)$": GREEN,
    "^(slower|drop)$": RED,
}


def colour(name: str, otherwise: str = GREY) -> str:
    """A processor, an arm or a verdict has one colour on every page."""
    return next((hue for key, hue in _FIXED.items() if re.search(key, name.lower())), otherwise)
