"""Events and decisions on the wire."""

import json
import os
import re
import time
from dataclasses import dataclass
from functools import lru_cache
from json.encoder import encode_basestring_ascii as quote
from typing import cast, get_args

from ._types import Decision, Point

MAX_EVENT_BYTES = 32 << 20
POINTS: tuple[Point, ...] = get_args(Point)
# The denials that say nothing against the call itself.
TRANSIENT = frozenset({"unreachable", "overloaded", "audit_unavailable", "expired", "hook_error", "hook_timeout"})
# The denials of an event that cannot be sent as it is.
REFUSED = frozenset({"invalid_event", "too_large"})

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_DID_RUN = "The call did run and its result was withheld; do not repeat it."


def new_id() -> str:
    return os.urandom(12).hex()


def check_name(what: str, name: str) -> None:
    if name and not _NAME.fullmatch(name):
        raise ValueError(f"the {what} must be 1 to 64 of A-Z, a-z, 0-9, _ and -")


@dataclass(slots=True)
class Event:
    tenant: str
    agent: str
    point: Point
    id: str
    source: str
    # Each member of the data as JSON text. An approval is bound to the content, so it is encoded once and never respelled.
    data: dict[str, str]
    attempt_id: str = ""
    # More attributes, as JSON members that each end in a comma.
    attributes: str = ""
    resume_by_content: bool = False

    def text(self, extra_attributes: str = "") -> str:
        kind = "piece" if "piece" in self.data else self.point
        if self.resume_by_content:
            extra_attributes += '"resumebycontent":true,'
        data = ",".join([f"{quote(name)}:{value}" for name, value in self.data.items()])
        return (
            f'{{"specversion":"1.0","type":"io.hookrail.{kind}.v1","source":{quote(self.source)},"id":{quote(self.id)},'
            f'{extra_attributes}"data":{{{data}}}}}'
        )

    def encode(self, timeout: float) -> bytes:
        # The event expires a little early, so that a worker's word on a slow hook arrives in time.
        second, milliseconds = divmod(int((time.time() + timeout - min(timeout / 20, 0.25)) * 1000), 1000)
        expires = f"{_format_second(second)}.{milliseconds:03}Z"
        text = self.text(f'"attemptid":"{self.attempt_id}","expirytime":"{expires}","acceptchunks":true,{self.attributes}')
        # Half a surrogate pair becomes its JSON escape.
        return text.encode("utf-8", "backslashreplace")

    @classmethod
    def parse(cls, tenant: str, agent: str, text: str) -> "Event":
        check_name("tenant", tenant)
        check_name("agent", agent)
        attributes = json.loads(text)
        point = {f"io.hookrail.{point}.v1": point for point in POINTS}[attributes["type"]]
        data, by_content = _raw_members(_raw_members(text)["data"]), attributes.get("resumebycontent") is True
        return cls(tenant, agent, point, attributes["id"], attributes["source"], data, resume_by_content=by_content)


@lru_cache(maxsize=4)
def _format_second(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(second))


def _raw_members(text: str) -> dict[str, str]:
    """Splits a valid JSON object into its members, each as it was written."""
    decode, next_token = json.JSONDecoder().raw_decode, re.compile(r"[^\s,:]").search
    members: dict[str, str] = {}
    at = text.index("{") + 1
    while (key := next_token(text, at)) and key[0] != "}":
        name, at = decode(text, key.start())
        value = next_token(text, at)
        assert value is not None
        _, at = decode(text, value.start())
        members[name] = text[value.start() : at]
    return members


def denial(point: Point, code: str, reason: str) -> Decision:
    # A model would otherwise take the denial for a failure, and try again.
    return {"verdict": "deny", "code": code, "reason": f"{reason} {_DID_RUN}" if point.startswith("after_") else reason}


def refusal(point: Point, error: Exception) -> Decision:
    """The denial of an event that could not be encoded. The error's text could quote the event."""
    if isinstance(error, RecursionError):
        return denial(point, "too_large", "The event was refused: a value contains itself, or nests too deeply.")
    return denial(point, "invalid_event", f"The event was refused: encoding a value raised {type(error).__name__}.")


def read_decision(body: bytes) -> Decision | None:
    """Returns None for all that is not a decision."""
    try:
        message = json.loads(body.decode())
        data = message["data"]
        valid = (
            message["type"] == "io.hookrail.decision.v1"
            and data["verdict"] in ("continue", "handled", "deny")
            and (data["verdict"] != "handled" or "interrupt" in data or "output" in data["result"])
            and ("changes" not in data or all(isinstance(member, dict) for member in data["changes"].values()))
        )
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return None
    return cast(Decision, data) if valid else None
