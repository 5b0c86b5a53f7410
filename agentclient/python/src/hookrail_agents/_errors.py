"""The exceptions that a caller sees."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, fields

from ._event import Event
from ._types import AnyRequest, Decision, Interrupt, Value

_PAUSE_VERSION = 1


class Denied(Exception):
    """The call was denied. If `ran` is true, it was made and only its result was withheld: do not repeat it."""

    def __init__(self, code: str, hook: str, reason: str, ran: bool = False) -> None:
        super().__init__(code, hook, reason, ran)
        self.code, self.hook, self.reason, self.ran = code, hook, reason, ran

    def __str__(self) -> str:
        return f"Hookrail denied the call ({self.code}): {self.reason}"


def denied(decision: Decision, ran: bool = False) -> Denied:
    return Denied(decision.get("code", "policy"), decision.get("hook", ""), decision.get("reason", ""), ran)


class Paused(Exception):
    """The call has not run, and waits for a person. `message` is a sentence for a model or a user."""

    def __init__(self, interrupt: Interrupt, hook: str, message: str, event: Event, request: AnyRequest | None = None) -> None:
        super().__init__(f"Hookrail paused the call: {message}")
        self.interrupt, self.hook, self.message = interrupt, hook, message
        self._event, self._request = event, request

    def to_json(self) -> str:
        """The stored form, which any Hookrail client can resume. It holds the call's input and run, unredacted."""
        return json.dumps(
            {
                "version": _PAUSE_VERSION,
                "interrupt": interrupt_members(self.interrupt),
                "hook": self.hook,
                "message": self.message,
                "tenant": self._event.tenant,
                "agent": self._event.agent,
                "event": self._event.text().encode("utf-8", "backslashreplace").decode(),
            }
        )

    @staticmethod
    def from_json(text: str | bytes) -> "Paused":
        try:
            stored = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
            event = Event.parse(stored["tenant"], stored["agent"], stored["event"])
            if stored["version"] == _PAUSE_VERSION and event.point.startswith("before_"):
                return Paused(read_interrupt(stored["interrupt"]), stored["hook"], stored["message"], event)
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            pass
        raise ValueError(f"this is not a stored pause of version {_PAUSE_VERSION}")

    def __reduce__(self) -> tuple[Callable[[str], "Paused"], tuple[str]]:
        return Paused.from_json, (self.to_json(),)


def read_interrupt(members: Mapping[str, Value]) -> Interrupt:
    return Interrupt(**{field.name: members[field.name] for field in fields(Interrupt) if members.get(field.name)})


def interrupt_members(interrupt: Interrupt) -> dict[str, Value]:
    return {name: value for name, value in asdict(interrupt).items() if value}


class CallFailed(Exception):
    """A call's own error, with its text as the hooks changed it. It is also an instance of that error's class."""

    def __str__(self) -> str:
        return str(self.args[0])

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.args[0]!r})"

    def __reduce__(self) -> tuple[type["CallFailed"], tuple[str]]:
        return CallFailed, (str(self),)


def error_text(error: BaseException) -> str:
    # An empty text would mean success.
    return str(error) or type(error).__name__


def with_text(error: Exception | None, text: str) -> CallFailed:
    """Makes the exception that stands in for `error`. It keeps the numbers, such as a status, and nothing that holds text."""
    if error is None:
        return CallFailed(text)
    try:
        kind: type[CallFailed] = type(type(error).__name__, (CallFailed, type(error)), {})
        failed = kind.__new__(kind)
    except TypeError:
        return CallFailed(text)
    failed.args = (text,)
    for name, value in vars(error).items():
        if not name.startswith("__"):
            vars(failed)[name] = value if isinstance(value, int | float) else text if name in ("message", "reason") else None
    return failed
