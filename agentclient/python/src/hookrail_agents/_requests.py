"""A request as the data of its before event, and back."""

import json
from dataclasses import replace
from json.encoder import encode_basestring_ascii as quote

from ._event import Event
from ._types import AnyRequest, Handoff, ModelCall, Point, ToolCall, Value
from ._values import Codec


def before_point(request: AnyRequest) -> Point:
    if isinstance(request, ToolCall):
        return "before_tool"
    return "before_model" if isinstance(request, ModelCall) else "before_handoff"


def encode_request(request: AnyRequest, codec: Codec) -> dict[str, str]:
    if isinstance(request, ToolCall):
        tool = {"name": request.name, "args": request.args}
        if request.paths:
            tool["paths"] = request.paths
        if request.kind or request.destructive or request.read_only:
            annotations = {"kind": request.kind, "destructive": request.destructive, "read_only": request.read_only}
            tool["annotations"] = {name: value for name, value in annotations.items() if value}
        data = {"tool": codec.dumps(tool)}
    elif isinstance(request, ModelCall):
        data = {"model": codec.dumps(model_members(request, with_prompt=True))}
    else:
        handoff = {"reason": request.reason or None, "context": request.context, "from": request.from_agent or None}
        data = {"handoff": codec.dumps({"target": request.target, **_present(handoff)})}
    if request.extra:
        data["extra"] = codec.dumps(request.extra)
    data["call_id"] = quote(request.id)
    return data


def model_members(request: ModelCall, with_prompt: bool) -> dict[str, Value]:
    members = {
        "name": request.name,
        "prompt": request.prompt if with_prompt else None,
        "iteration": request.iteration,
        "context_tokens": request.context_tokens,
        "max_output_tokens": request.max_output_tokens,
        "run_usage": request.run_usage,
    }
    return _present(members)


def _present(members: dict[str, Value]) -> dict[str, Value]:
    return {name: value for name, value in members.items() if value is not None}


def decode_request(event: Event) -> AnyRequest:
    """The request of a stored pause. The event is sent as it was stored; this is for the wrapped function."""
    data = {name: json.loads(text) for name, text in event.data.items()}
    member = data[event.point.removeprefix("before_")]
    request: AnyRequest
    if event.point == "before_tool":
        annotations = member.get("annotations") or {}
        request = ToolCall(member["name"], member.get("args"), paths=member.get("paths") or (), kind=annotations.get("kind"))
        request.destructive, request.read_only = bool(annotations.get("destructive")), bool(annotations.get("read_only"))
    elif event.point == "before_model":
        counts = {name: member.get(name) for name in ("iteration", "context_tokens", "max_output_tokens")}
        request = ModelCall(member["name"], member.get("prompt"), **counts)
    else:
        request = Handoff(member["target"], reason=member.get("reason") or "", context=member.get("context"))
        request.from_agent = member.get("from") or ""
    return replace(request, id=data.get("call_id") or event.id, event_id=event.id, extra=data.get("extra"))


def apply_changes(request: AnyRequest, changes: dict[str, Value], codec: Codec) -> None:
    """Writes to `request` itself, and to none of the values that it holds."""
    if "extra" in changes:
        request.extra = codec.restore(request.extra, changes["extra"])
    if isinstance(request, ToolCall) and "tool" in changes:
        request.args = codec.restore(request.args, changes["tool"].get("args"))
    elif isinstance(request, ModelCall) and "model" in changes:
        request.prompt = codec.restore(request.prompt, changes["model"].get("prompt"))
    elif isinstance(request, Handoff) and "handoff" in changes:
        handoff = changes["handoff"]
        request.target, request.reason = handoff.get("target", ""), handoff.get("reason", "")
        request.context = codec.restore(request.context, handoff.get("context"))
