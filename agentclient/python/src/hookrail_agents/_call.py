"""One wrapped call, from its before event to its after event."""

import json
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace
from datetime import datetime
from typing import Generic, Self, TypeVar

from ._blocking import resolve, sleep
from ._errors import Denied, Paused, denied, error_text, read_interrupt, with_text
from ._event import REFUSED, TRANSIENT, Event, new_id, refusal
from ._requests import apply_changes, before_point, decode_request, encode_request, model_members
from ._sender import Sender, current_run
from ._types import AnyRequest, Decision, Handoff, ModelCall, Point, Result, Run, Value
from ._values import PLAIN, Codec

R = TypeVar("R", bound=AnyRequest)

_current: ContextVar[AnyRequest | None] = ContextVar("hookrail_call", default=None)


def current_call() -> AnyRequest | None:
    """The call that a wrapped function is running for: its `id`, its `extra` as the hooks left it, and `replayed`."""
    return _current.get()


class Call(Generic[R]):
    """A call that the before hooks let go on, or answered. `request` is as they left it."""

    decision: Decision

    def __init__(self, sender: Sender, request: R, blocking: bool, codec: Codec = PLAIN) -> None:
        self.sender, self.blocking, self.codec = sender, blocking, codec
        # A shallow copy, at a fifth of the cost of copy.copy.
        self.request: R = object.__new__(type(request))
        vars(self.request).update(vars(request))
        self.handled_by, self.ended, self._cut_off = "", False, False

    @property
    def answered(self) -> bool:
        """A hook stands in for the call: skip it, and go on to `finish`."""
        return self.decision["verdict"] == "handled"

    async def begin(self, run: Run | None = None, may_fail_open: bool = True) -> Self:
        """Sends the before event. Raises Denied or Paused."""
        request = self.request
        event = self.sender.event(before_point(request), {}, request.event_id)
        request.id, request.event_id = request.id or event.id, event.id
        event.resume_by_content = request.resume_by_content
        try:
            event.data = encode_request(request, self.codec)
            if members := self.sender.run(run):
                event.data["run"] = PLAIN.dumps(members)
        except Exception as error:
            raise denied(refusal(event.point, error)) from None
        return await self._decide_before(event, may_fail_open)

    @staticmethod
    async def resume(sender: Sender, paused: Paused, blocking: bool, request: AnyRequest | None = None) -> "Call[AnyRequest]":
        """Sends the event that paused again, as a new attempt."""
        stored = paused._event
        event = sender.event(stored.point, dict(stored.data), stored.id)
        event.tenant, event.agent, event.source = stored.tenant or event.tenant, stored.agent or event.agent, stored.source
        event.resume_by_content = stored.resume_by_content
        # A run in the resuming context replaces the stored one, as a login token may be new.
        if current_run.get():
            event.data["run"] = PLAIN.dumps(sender.run())
        call = Call(sender, request or paused_request(paused), blocking)
        # Failing open must not stand in for an approval.
        return await call._decide_before(event, may_fail_open=False)

    async def _decide_before(self, event: Event, may_fail_open: bool) -> Self:
        decision = await self.sender.decide(event, self.blocking, may_fail_open)
        if "interrupt" in decision and self.sender.settings.on_pause:
            decision = await self._wait(event, decision)
        if "interrupt" in decision:
            message = str(decision.get("result", {}).get("output") or decision.get("reason", ""))
            raise Paused(read_interrupt(decision["interrupt"]), decision.get("hook", ""), message, event, self.request)
        if decision["verdict"] == "deny":
            raise denied(decision)
        self.decision, self._before = decision, event
        if self.answered and isinstance(self.request, Handoff):
            raise Denied("hook_error", decision.get("hook", ""), "A handoff cannot be answered.")
        self.request.replayed = decision.get("replayed", False)
        if changes := decision.get("changes"):
            apply_changes(self.request, changes, self.codec)
            event.data.update({name: PLAIN.dumps(changes[name]) for name in ("tool", "extra") if name in changes})
        self._started = time.monotonic()
        return self

    async def _wait(self, event: Event, decision: Decision) -> Decision:
        """Asks again until the pause ends or expires."""
        on_pause, announced = self.sender.settings.on_pause, None
        while on_pause and "interrupt" in decision:
            interrupt = read_interrupt(decision["interrupt"])
            if announced is None or announced.id != interrupt.id:
                announced = interrupt
                await resolve(on_pause(interrupt), self.blocking)
            wait = interrupt.retry_after_ms / 1000 or 1
            if announced.expires and datetime.fromisoformat(announced.expires).timestamp() < time.time() + wait:
                break
            await sleep(wait, self.blocking)
            # An outage or a broken hook does not end a pause.
            latest = await self.sender.decide(event, self.blocking, may_fail_open=False)
            if latest.get("code") not in TRANSIENT:
                decision = latest
        return decision

    async def run(self, function: Callable[[R], Value], signals: tuple[type[Exception], ...] = ()) -> Value:
        """Makes the call unless a hook answered it, and returns its output as the after hooks left it.

        `signals` are exceptions that steer a framework and are no failure of the call.
        """
        output, failure = None, None
        if not self.answered:
            token = _current.set(self.request)
            try:
                output = await resolve(function(self.request), self.blocking)
            except BaseException as error:
                if isinstance(self.request, Handoff):
                    raise
                if isinstance(error, signals) or not isinstance(error, Exception):
                    self.abandon(error)
                    raise
                failure = error
            finally:
                _current.reset(token)
        # Outside the `except`, so that what is raised does not carry the original text as its context.
        return output if isinstance(self.request, Handoff) else await self.finish(output, failure)

    async def finish(self, output: Value = None, error: Exception | None = None) -> Value:
        """Sends the after event. Returns the output or raises the error, as the hooks left it, or raises Denied."""
        self.ended = True
        if self.answered:
            output, self.handled_by = self.decision["result"]["output"], self.decision.get("hook") or "hook"
        text = error_text(error) if error is not None else ""
        decision = await self._decide_after(output, text)
        if decision["verdict"] == "deny":
            raise denied(decision, ran=True)
        if changes := decision.get("changes"):
            apply_changes(self.request, {"extra": changes["extra"]} if "extra" in changes else {}, self.codec)
            if "result" in changes:
                output, text = self.codec.restore(output, changes["result"].get("output")), changes["result"].get("error") or ""
        if decision["verdict"] == "handled":
            output, text, self.handled_by = decision.get("result", {}).get("output"), "", decision.get("hook") or "hook"
        if text:
            raise error if error is not None and text == error_text(error) else with_text(error, text)
        return output

    async def _decide_after(self, output: Value, error: str) -> Decision:
        try:
            event = self._after_event(output, error)
        except Exception as unencodable:
            decision = refusal(self._after_point, unencodable)
        else:
            if self.sender.settings.observe_after:
                self.sender.observe(event)
                return {"verdict": "continue"}
            try:
                decision = await self.sender.decide(event, self.blocking)
            except BaseException:
                # The call has been made, so its record and its usage are owed even if the caller has given up.
                self.sender.observe(event)
                raise
        if decision.get("code") in REFUSED:
            self._report_without_output(f"the output was withheld: {decision['code']}")
        return decision

    def abandon(self, cause: BaseException) -> None:
        """Records a call that its caller left, without waiting."""
        if not self.ended:
            self.ended = self._cut_off = True
            # A failure with no usage would cost nothing, while the provider bills a call that was cut off.
            is_billed = isinstance(self.request, ModelCall) and self.request.usage is None
            self._report_without_output("" if is_billed else f"the call was ended by {type(cause).__name__}")

    def _report_without_output(self, error: str) -> None:
        event = self._after_event(None, error)
        if "tool" in event.data:
            event.data["tool"] = PLAIN.dumps({**json.loads(event.data["tool"]), "args": None})
        self.sender.observe(event)

    @property
    def _after_point(self) -> Point:
        return "after_model" if isinstance(self.request, ModelCall) else "after_tool"

    def _after_event(self, output: Value, error: str) -> Event:
        result = {"output": output, "duration_ms": round((time.monotonic() - self._started) * 1000, 3)}
        if error:
            result["error"] = error
        if self.handled_by:
            result["handled_by"] = self.handled_by
        if isinstance(self.request, ModelCall) and self.request.usage:
            result["usage"] = {**vars(self.request.usage), "partial": True} if self._cut_off else vars(self.request.usage)
        return self.later_event("result", self.codec.dumps(result))

    def later_event(self, member: str, text: str) -> Event:
        """An event that follows the before event: it has a new id, the input as changed, and no prompt."""
        before = self._before
        data = {**before.data, member: text}
        if isinstance(self.request, ModelCall):
            data["model"] = PLAIN.dumps(model_members(self.request, with_prompt=False))
        return Event(
            before.tenant, before.agent, self._after_point, new_id(), before.source, data, before.attempt_id, before.attributes
        )

    def result(self, output: Value) -> Result:
        return Result(output, self.request.id, self.handled_by, self.request.extra)


def paused_request(paused: Paused) -> AnyRequest:
    """The request as it was approved. Its objects are the caller's own while they still hold that content."""
    stored = decode_request(paused._event)
    if paused._request is None:
        return stored
    request = replace(paused._request)
    apply_changes(request, {name: json.loads(text) for name, text in paused._event.data.items()}, PLAIN)
    return request
