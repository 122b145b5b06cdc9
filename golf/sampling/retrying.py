"""Decides how long to wait for an endpoint, and tells the user what is being waited for."""

import asyncio
import itertools
import logging
import random
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from time import monotonic, time
from typing import TypeVar

logger = logging.getLogger(__name__)

T = TypeVar("T")

PATIENCE = 600.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 20.0
_LONGEST_SILENCE = 15.0


class RequestFailed(RuntimeError):
    """One request failed, after its retries."""


class EndpointDown(RequestFailed):
    """No request can succeed."""


class Refused(RequestFailed):
    """The server will not take this request, as when it is too long or a filter objects."""


class Unreachable(RequestFailed):
    """The endpoint did not answer at all."""


class TryAgain(RequestFailed):
    """The server's reply says that the fault may pass. A `busy` one has said that it takes no requests for now."""

    def __init__(self, message: str, busy: bool = False, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.busy, self.retry_after = busy, retry_after


class Retrier:
    """Repeats the requests to one server: `retries` times after a fault, and for `patience` seconds while it is busy.

    The `openai` client's own retries are counted rather than timed, are silent, and end at a long Retry-After.
    `prefix` is what the user writes before `timeout` and `patience` to set them, such as `tasks.judge.`.
    """

    def __init__(self, server: str, timeout: float, retries: int, patience: float, prefix: str) -> None:
        self._server, self._prefix = server, prefix
        self._timeout, self._retries, self._patience = timeout, retries, patience
        self._silence = min(_LONGEST_SILENCE, timeout / 4)
        self._jitter = random.Random()
        self._not_before = self._last_note = self._last_reply = float("-inf")

    async def run(self, send: Callable[[], Awaitable[T]]) -> T:
        started, faults = monotonic(), 0
        busy_since = None
        for tries in itertools.count():
            while (pause := self._not_before - monotonic()) > 0:  # One Retry-After holds for all our requests.
                await asyncio.sleep(pause)
            try:
                reply = await self._in_time(send, started)
                break
            except (TryAgain, Unreachable) as error:
                asked = error.retry_after if isinstance(error, TryAgain) else 0.0
                pause = min(_FIRST_PAUSE * 2 ** min(tries, 10), _LONGEST_PAUSE) * self._jitter.uniform(0.75, 1)
                if self._retries and isinstance(error, TryAgain) and error.busy:
                    busy_since = busy_since or monotonic()
                    left = self._patience_left(error, busy_since)
                    pause = min(pause, left, self._patience / 10)
                    self._not_before = max(self._not_before, monotonic() + asked)
                    outlook = f"for up to {left:.0f} s more{self._setting('patience')}"
                elif (faults := faults + 1) > self._retries or asked > self._patience:
                    raise
                else:
                    outlook = f"retry {faults} of {self._retries}"
                pause = max(pause, asked)
                self._note(f"{error}. Asking again in {pause:.1f} s, {outlook}.", started)
            await asyncio.sleep(pause)
        self._last_reply = monotonic()
        return reply

    def _patience_left(self, error: TryAgain, busy_since: float) -> float:
        waited = monotonic() - busy_since
        if waited + error.retry_after < self._patience:
            return self._patience - waited
        asks = f", and asks for {error.retry_after:.0f} s more" if error.retry_after else ""
        kind = RequestFailed if self._last_reply > busy_since else EndpointDown
        limit = f"The limit is {self._patience:g} s{self._setting('patience')}"
        raise kind(f"{error}. It has been busy for {waited:.0f} s{asks}. {limit}") from None

    async def _in_time(self, send: Callable[[], Awaitable[T]], started: float) -> T:
        """The client's timeout restarts with every byte, so it never ends a reply that trickles."""
        limit = f"{self._timeout:g} s{self._setting('timeout')}"

        async def name_the_wait() -> None:
            while True:
                await asyncio.sleep(self._silence)
                if monotonic() - self._last_reply >= self._silence:  # Slow replies that keep coming are no stall.
                    waited = monotonic() - started
                    self._note(f"Waiting for {self._server} to reply: {waited:.0f} s. A try may take {limit}.", started)

        naming = asyncio.create_task(name_the_wait())
        try:
            return await asyncio.wait_for(send(), self._timeout)
        except asyncio.TimeoutError:
            raise Unreachable(f"{self._server} did not answer in time, which is {limit}") from None
        finally:
            naming.cancel()

    def _note(self, text: str, started: float) -> None:
        """Speaks for all the requests in flight, and more rarely as a wait grows."""
        now = monotonic()
        if now - self._last_note >= max(self._silence, (now - started) / 3):
            self._last_note = now
            logger.warning("%s", text)

    def _setting(self, name: str) -> str:
        return f" ({self._prefix}{name})" if self._prefix else ""


def retry_after(headers: Mapping[str, str]) -> float:
    """Returns the seconds that a server asks us to wait. It may give seconds, milliseconds or a date."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) * unit)
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(headers.get("retry-after")):
            return max(0.0, mktime_tz(date) - time())
    return 0.0
