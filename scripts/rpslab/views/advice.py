"""A search's advice on a page."""

import re
from html import escape

from rpslab.views.display import View, markup

_NEXT_POINT = re.compile(r"(?<=\.) (?=(?!Risk: |It |Against )[A-Z])")


def advice_list(summary: str) -> View:
    """A point for each thing to do, with its risk."""
    points = "".join(f"<li>{escape(point)}</li>" for point in _NEXT_POINT.split(summary))
    return markup(f"<ul>{points}</ul>", summary)
