"""What the framework adapters share."""

import hashlib
import json
from collections import deque

from ._call import Call, R
from ._client import Hookrail
from ._errors import Denied
from ._types import Run, ToolCall, Value
from ._values import PLAIN, Codec


class Adapter:
    def __init__(self, hooks: Hookrail, codec: Codec = PLAIN) -> None:
        self.hooks, self.codec = hooks, codec
        self._new_calls: deque[str] = deque(maxlen=4096)

    def note_new(self, call_id: str | None, name: str, args: Value) -> None:
        """Notes a tool call that the model has just asked for, for a framework that does not say when it resumes one."""
        if self.hooks._sender.settings.fail_open:
            self._new_calls.append(stable_id(call_id, name, args))

    def take_new(self, request: ToolCall) -> bool:
        """Says, once, that a call is known not to have paused before."""
        if not self._new_calls:
            return False
        try:
            self._new_calls.remove(stable_id(request.id, request.name, request.args))
        except (ValueError, RuntimeError, IndexError):
            return False
        return True

    async def begin(self, request: R, run: Run | None = None, *, blocking: bool = False, resumed: bool = False) -> Call[R]:
        """Sends the before event. A call that may be `resumed` never fails open, as that would stand in for its approval."""
        request.resume_by_content = not request.event_id
        call = await Call(self.hooks._sender, request, blocking, self.codec).begin(run, may_fail_open=not resumed)
        if call.request.replayed:
            raise Denied("policy", "", "This call's approval has been used already, so the call was not made again.")
        return call


def stable_id(*stored: Value) -> str:
    """An event's id from what a framework stores of a call, so that a resumed run sends the same event.

    Give the call's name and arguments too: a call that was edited during its pause is another event.
    """
    return hashlib.sha256(json.dumps(json.loads(PLAIN.dumps(stored)), sort_keys=True).encode()).hexdigest()[:32]


def as_text(output: Value) -> str:
    return output if isinstance(output, str) else PLAIN.dumps(output)
