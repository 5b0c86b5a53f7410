"""What a caller gives and gets. docs/protocol.md describes each member."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NotRequired, TypeAlias, TypedDict

# A user's own value: JSON, or any object that travels as JSON.
Value: TypeAlias = Any
Point: TypeAlias = Literal["before_model", "after_model", "before_tool", "after_tool", "before_handoff"]
ToolKind: TypeAlias = Literal["shell", "read", "write", "fetch", "agent"]


class Run(TypedDict, total=False):
    """On whose behalf calls are made."""

    id: str | None
    session: str | None
    thread: str | None
    stream: str | None
    namespace: str | None
    project: str | None
    role: str | None
    phase: str | None
    user: str | None
    cwd: str | None
    context: Mapping[str, Value] | None


class Decision(TypedDict):
    """The answer to one event, as it is on the wire."""

    verdict: Literal["continue", "handled", "deny"]
    changes: NotRequired[dict[str, Value]]
    result: NotRequired[dict[str, Value]]
    interrupt: NotRequired[dict[str, Value]]
    hook: NotRequired[str]
    reason: NotRequired[str]
    code: NotRequired[str]
    replayed: NotRequired[bool]
    stream: NotRequired[str]
    piece: NotRequired[dict[str, str]]
    config: NotRequired[str]


@dataclass(frozen=True)
class Interrupt:
    """What a paused call waits for: an `approval`, or a visit to a `url`."""

    kind: str = ""
    id: str = ""
    message: str = ""
    url: str = ""
    expires: str = ""
    retry_after_ms: int = 0


@dataclass(frozen=True)
class Usage:
    """Tokens. The cache counts are parts of `input_tokens`, and the one-hour writes a part of `cache_write_tokens`."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_input_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0


@dataclass(kw_only=True)
class Request:
    id: str = ""
    """Pairs the before and after events, such as the id that the model gave the call. Default: the event's id."""
    event_id: str = ""
    """Choose it if the call may be made again after a crash, so that it is charged and approved once."""
    resume_by_content: bool = False
    """For a caller that cannot send the same event id again: an approval is then found by the call's content and run."""
    extra: Mapping[str, Value] | None = None
    """Passes from hook to hook, and back."""
    replayed: bool = False
    """Set for the wrapped function: an earlier attempt got this approval too, so the call may have been made."""


@dataclass
class ToolCall(Request):
    """A tool call. The wrapped function gets a copy with `args` as the hooks left them."""

    name: str
    args: Value = None
    _: KW_ONLY
    paths: Sequence[str] = ()
    kind: ToolKind | None = None
    destructive: bool = False
    read_only: bool = False


@dataclass
class ModelCall(Request):
    """A model call. The wrapped function gets a copy with `prompt` as the hooks left it."""

    name: str
    prompt: Value = None
    _: KW_ONLY
    iteration: int | None = None
    context_tokens: int | None = None
    max_output_tokens: int | None = None
    run_usage: Usage | None = None
    usage: Usage | None = None
    """For the wrapped function to set, even if it then fails."""


@dataclass
class Handoff(Request):
    """A handoff. The wrapped function gets a copy with `target`, `reason` and `context` as the hooks left them."""

    target: str
    _: KW_ONLY
    reason: str = ""
    context: Value = None
    from_agent: str = ""


AnyRequest: TypeAlias = ToolCall | ModelCall | Handoff


@dataclass(frozen=True)
class Result:
    """A call's output as the hooks left it."""

    output: Value
    call_id: str
    handled_by: str
    """The hook whose answer this is, if any. In a model's place it is text: one message with no tool calls."""
    extra: Mapping[str, Value] | None
