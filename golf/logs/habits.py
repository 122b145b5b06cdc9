"""Decides what a reply's notes say of it, in the light of the whole log."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from golf.core.errors import UserError
from golf.core.text import shorten
from golf.core.types import LoggedReply, Tone
from golf.logs.exchanges import Note
from golf.logs.formats import FORMATS
from golf.logs.ratings import Scale, Share, read_rating, scale_of, share_of, tone_of
from golf.tasks.log_settings import FeedbackSettings

_NEARLY_ALL = 0.9
_PLAIN_PATHS = f"{FORMATS['plain'].rating} {FORMATS['plain'].comment}".split()


@dataclass(frozen=True)
class Habits:
    """How a log rates its replies."""

    names: frozenset[str] | None = None  # under which the ratings that count stand; None takes any
    scale: Scale | None = None
    numeric_comments: frozenset[str] = frozenset()  # columns of comments that hold ratings
    ignored: Sequence[str] = ()  # ratings under other names

    @classmethod
    def of(cls, notes: Iterable[tuple[Note, int]], settings: FeedbackSettings) -> "Habits":
        """Takes each distinct note with its count. Refuses ratings that could mean two things."""
        totals, readable = Counter[tuple[str, str]](), defaultdict[tuple[str, str], Counter[float]](Counter)
        own_scale = Counter[tuple[str, str]]()
        for (kind, name, text), count in notes:
            totals[kind, name] += count
            if isinstance(rating := read_rating(text), Share):
                own_scale[kind, name] += count
            elif rating is not None:
                readable[kind, name][round(rating, 3)] += count
        # One `7` among comments answers a sum. A column of nothing else holds ratings.
        numeric = {
            name
            for (kind, name), counts in readable.items()
            if kind == "comment" and counts.total() >= _NEARLY_ALL * totals[kind, name]
        }
        rated = {name for kind, name in (*readable, *own_scale) if kind == "rating"} | numeric
        names = _chosen(rated, settings)
        numbers = sum(
            (
                counts
                for (kind, name), counts in readable.items()
                if name in names and (kind == "rating" or name in numeric)
            ),
            Counter[float](),
        )
        scale = (given[0], given[1]) if (given := settings.rating_scale) else scale_of(numbers) if numbers else None
        if numbers and not scale:
            found = ", ".join(f"{number:g}" for number in sorted(numbers)[:12])
            raise UserError(
                f"the ratings under `{min(names)}` are {found}, which leaves their scale open. "
                "Set tasks.feedback.rating_scale=[worst,best]."
            )
        ignored = sorted({name for kind, name in totals if kind == "rating"} - names)
        return cls(frozenset(names), scale, frozenset(numeric), ignored)

    def logged(self, reply: str, notes: Sequence[Note], next_message: str = "") -> LoggedReply:
        """Several ratings count by their mean. Raises UserError for a stray one."""
        ratings = [note for note in notes if note.kind == "rating" or note.name in self.numeric_comments]
        shares = [self._share(note) for note in ratings if self.names is None or note.name in self.names]
        comment = "\n".join(
            dict.fromkeys(note.text for note in notes if note.kind == "comment" and note not in ratings)
        )
        correction = next((note.text for note in reversed(notes) if note.kind == "correction"), "")
        if correction and correction != reply:
            return LoggedReply(reply, comment, Tone.COMPLAINT, correction)
        tone = tone_of(fmean(shares) if shares else None, comment or next_message)
        is_next_message = bool(next_message) and not comment and tone is not Tone.PRAISE
        return LoggedReply(reply, next_message if is_next_message else comment, tone, is_next_message=is_next_message)

    def _share(self, note: Note) -> float:
        rating = read_rating(note.text)
        if rating is not None and self.names is None and not (self.scale or isinstance(rating, Share)):
            return 0.5  # one row alone shows no scale
        if rating is None or (share := share_of(rating, self.scale)) is None:
            scale = " from {:g} to {:g}".format(*self.scale) if self.scale else ""
            raise UserError(f"`{note.name}` is {shorten(note.text, 60)!r}, which is no rating{scale}.")
        return share


def _chosen(names: set[str], settings: FeedbackSettings) -> set[str]:
    """A tool may keep several scores, such as toxicity beside a thumb. A file's own columns never meet in one row."""
    if settings.rating_name:
        wanted = {name.strip() for name in settings.rating_name.lower().split("+")}
        if missing := wanted - {name.lower() for name in names}:
            raise UserError(f"the log has no rating `{min(missing)}`. It has: {', '.join(sorted(names)) or 'none'}.")
        return {name for name in names if name.lower() in wanted}
    if len(names) > 1 and not names <= set(_PLAIN_PATHS):
        listed = ", ".join(sorted(names))
        raise UserError(f"the log has several ratings: {listed}. Set tasks.feedback.rating_name=NAME, or NAME+NAME.")
    return names
