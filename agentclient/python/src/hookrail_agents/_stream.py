"""A streamed reply: what may be passed on at once, and the rest after the after event. See "Streams" in docs/protocol.md."""

import contextlib
import time
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Hashable, Iterable
from dataclasses import dataclass, field
from json import loads
from typing import TypeVar

from ._blocking import each
from ._call import Call
from ._errors import Denied, denied
from ._event import MAX_EVENT_BYTES
from ._types import ModelCall, Value
from ._values import PLAIN

T = TypeVar("T")

_LONG_CARRY = 4096
# How far the pieces' round trips may hold a reader back before waiting text is sent in one piece.
_MAX_LAG = 0.05


@dataclass
class _Text:
    received: list[str] = field(default_factory=list)
    released: list[str] = field(default_factory=list)
    # How many of the received pieces have been sent, and the length of the others.
    sent: int = 0
    waiting: int = 0
    carry: str = ""


class Stream:
    """The texts of one reply, each under a key of the caller's choice."""

    def __init__(self, call: Call[ModelCall]) -> None:
        self.call = call
        settings = call.sender.settings
        self._mode = "held" if settings.hold_streams else "untouched" if settings.observe_after else call.decision.get("stream")
        self._texts: dict[Hashable, _Text] = {}
        self._size = 0
        self._lag, self._round_trip, self._fed_at = 0.0, 0.0, time.monotonic()

    async def feed(self, key: Hashable, piece: str) -> str:
        """Takes the next piece of a text, and returns what may be passed on now."""
        self._size += len(piece)
        if self._size > MAX_EVENT_BYTES:
            raise Denied("too_large", "", "The streamed reply passed the limit of 32 MiB.", ran=True)
        text = self._texts.setdefault(key, _Text())
        text.received.append(piece)
        text.waiting += len(piece)
        released = piece if self._mode == "untouched" else await self._release(text) if self._mode == "live" else ""
        text.released.append(released)
        return released

    def released(self, key: Hashable) -> str:
        return "".join(self._texts[key].released) if key in self._texts else ""

    async def _release(self, text: _Text) -> str:
        idle, self._fed_at = time.monotonic() - self._fed_at, time.monotonic()
        self._lag = max(0, self._lag - idle)
        # A piece that came at once had arrived during the last round trip, and more may be waiting behind it.
        is_behind = self._lag > _MAX_LAG and idle < self._round_trip / 8
        if not text.waiting or is_behind or (len(text.carry) > _LONG_CARRY and text.waiting < len(text.carry) // 8):
            return ""
        piece = "".join(text.received[text.sent :])
        if "\ud800" <= piece[-1] <= "\udbff":
            return ""
        text.sent, text.waiting = len(text.received), 0
        event = self.call.later_event("piece", PLAIN.dumps({"text": piece, "carry": text.carry}))
        decision = await self.call.sender.decide(event, self.call.blocking)
        self._round_trip, self._fed_at = time.monotonic() - self._fed_at, time.monotonic()
        self._lag += self._round_trip
        if decision["verdict"] == "deny" and decision.get("code") != "invalid_event":
            raise denied(decision, ran=True)
        if decision["verdict"] != "continue" or decision.get("stream") != "live":
            self._mode = "held"
            return ""
        answer = decision.get("piece", {})
        text.carry = answer.get("carry", "")
        return answer.get("text", "")

    async def finish(self, output: Value) -> tuple[Value, dict[Hashable, str]]:
        """Sends the whole reply. Returns it as the hooks left it, and what is still to pass on of each text."""
        checked = await self.call.finish(output)
        counterparts: dict[str, str] = {}
        if self._texts:
            _pair(loads(self.call.codec.dumps(output)), loads(self.call.codec.dumps(checked)), counterparts)
        rests = {}
        for key, text in self._texts.items():
            received, released = _joined(text.received), _joined(text.released)
            final = counterparts.get(received)
            if final is None and (checked is output or not released):
                # The framework has rewritten this text, so only its own final message can give the rest.
                continue
            if final is None or not final.startswith(released):
                raise Denied("hook_error", "", "The hooks changed text that was already passed on.", ran=True)
            if rest := final[len(released) :]:
                rests[key] = rest
        return checked, rests

    async def fail(self, error: Exception) -> None:
        """Sends what came of a reply that broke off, and raises the error as the hooks left it. No more text is released."""
        if isinstance(error, Denied):
            self.call.abandon(error)
        else:
            texts = [_joined(text.received) for text in self._texts.values()]
            await self.call.finish(texts[0] if len(texts) == 1 else texts or None, error)
            # A hook has put an answer in the error's place, but the reader has a part of another reply.
            raise Denied("hook_error", self.call.handled_by, "The streamed reply broke off.", ran=True)
        raise error

    async def guard(self, items: Callable[[], AsyncGenerator[T, None]]) -> AsyncGenerator[T, None]:
        """Passes `items` on, and sends the after event if they fail or the reader leaves."""
        try:
            async with contextlib.aclosing(items()) as source:
                async for item in source:
                    yield item
            return
        except Exception as error:
            if self.call.ended:
                raise
            failure = error
        except BaseException as left:
            self.call.abandon(left)
            raise
        await self.fail(failure)


def stream_text(
    call: Call[ModelCall], function: Callable[[ModelCall], Iterable[str] | AsyncIterable[str]]
) -> AsyncGenerator[str, None]:
    """Streams a reply that is one text."""
    stream = Stream(call)

    async def pieces() -> AsyncGenerator[str, None]:
        received = []
        if not call.answered:
            async with contextlib.aclosing(each(function(call.request))) as source:
                async for piece in source:
                    if not isinstance(piece, str):
                        raise TypeError(f"a stream's pieces must be str, not {type(piece).__name__}")
                    received.append(piece)
                    if released := await stream.feed(0, piece):
                        yield released
        checked, rests = await stream.finish(_joined(received))
        if rest := rests.get(0) if received and isinstance(checked, str) else checked:
            yield rest if isinstance(rest, str) else PLAIN.dumps(rest)

    return stream.guard(pieces)


def _joined(pieces: list[str]) -> str:
    # A surrogate pair that was cut in two is one character again.
    return "".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def _pair(sent: Value, checked: Value, counterparts: dict[str, str]) -> None:
    """Notes what became of each string."""
    if isinstance(sent, str) and isinstance(checked, str):
        # The same text may also stand where hooks do not look.
        if counterparts.get(sent, sent) == sent:
            counterparts[sent] = checked
    elif isinstance(sent, dict) and isinstance(checked, dict):
        for name in sent.keys() & checked.keys():
            _pair(sent[name], checked[name], counterparts)
    elif isinstance(sent, list) and isinstance(checked, list):
        for was, now in zip(sent, checked, strict=False):
            _pair(was, now, counterparts)
