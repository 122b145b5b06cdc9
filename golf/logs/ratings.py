"""Reads thumbs, stars and numbers, and finds the scale of a log's numbers."""

import math
import re
from collections.abc import Mapping
from typing import Any

from golf.core.types import Tone

Scale = tuple[float, float]  # the worst rating and the best

#: Each usual scale, with the rating that some of a log's must exceed to show that it is no narrower one.
_SCALES = {(0, 1): 0, (-1, 1): -1, (1, 5): 3, (0, 5): 3, (1, 10): 7, (0, 10): 7, (0, 100): 50}
_MOST_STRAYS = 0.02
_THUMBS = {
    **dict.fromkeys("up thumbs_up thumbsup like liked good positive yes true helpful correct 👍 +".split(), 1.0),  # noqa: SIM905
    **dict.fromkeys("down thumbs_down thumbsdown dislike disliked bad negative no false 👎".split(), 0.0),  # noqa: SIM905
    **dict.fromkeys(("unhelpful", "not_helpful", "incorrect"), 0.0),
    **dict.fromkeys("😀😃😊🙂😍❤✅", 1.0),
    **dict.fromkeys("😞🙁☹😠😡❌", 0.0),
    **dict.fromkeys(("neutral", "😐"), 0.5),
}
_EMOJI_MODIFIERS = re.compile("[\ufe0f\U0001f3fb-\U0001f3ff]")
_NUMBER = re.compile(r"([-+]?\d+(?:[.,]\d+)?)_?(?:(?:/|of|out_of)_?([1-9]\d*))?_?(?:stars?)?")


class Share(float):
    """A rating that brings its own scale, as its place from 0, the worst, to 1."""


def read_rating(cell: Any) -> float | None:
    """Returns a Share, or a number whose scale only the whole log shows, or None if the cell is no rating."""
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        return float(cell) if abs(cell) < math.inf else None
    text = "_".join(_EMOJI_MODIFIERS.sub("", str(cell)[:100]).lower().replace("-", " - ").split()).replace("_-_", "_")
    if text in _THUMBS:
        return Share(_THUMBS[text])
    if re.fullmatch("[★⭐]{1,5}☆{0,4}", text):
        return Share((len(text.rstrip("☆")) - 1) / 4)
    if not (found := _NUMBER.fullmatch(text.replace("-_", "-"))):
        return None
    number = float(found[1].replace(",", "."))
    if not found[2] or (best := int(found[2])) == 1:
        return number
    return Share(max(number - 1, 0) / (best - 1)) if 0 <= number <= best else None


def scale_of(counts: Mapping[float, int]) -> Scale | None:
    """Returns the narrowest usual scale that holds all but a few strays, or None if the numbers leave it open."""
    total = sum(counts.values())
    if set(counts) == {1}:  # a thumb up, or one star
        return None
    for (worst, best), least_top in _SCALES.items():
        inside = [number for number in counts if worst <= number <= best]
        strays = total - sum(counts[number] for number in inside)
        if inside and strays <= max(_MOST_STRAYS * total, total >= 20):
            return (worst, best) if max(inside) > least_top or best == 1 else None
    return None


def share_of(rating: float, scale: Scale | None) -> float | None:
    """Returns None for a number outside the scale."""
    if isinstance(rating, Share):
        return rating
    share = (rating - scale[0]) / (scale[1] - scale[0]) if scale else -1
    return share if 0 <= share <= 1 else None


def tone_of(share: float | None, comment: str) -> Tone:
    """A rating decides, unless it is in the middle of its scale. Words alone are left for a model to read."""
    if share is not None and not 0.4 <= share <= 0.6:
        return Tone.PRAISE if share > 0.6 else Tone.COMPLAINT
    return Tone.UNREAD if comment else Tone.NEUTRAL
