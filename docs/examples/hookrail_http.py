"""Hookrail's hooks around Python functions, over HTTP, with the standard library alone.

    hooks = Hookrail("http://127.0.0.1:8080", tenant="acme", agent="support-bot")

    @hooks.before_tool
    @hooks.after_tool
    def send_email(to, body): ...

Arguments and results must be JSON values.
"""

import calendar
import contextvars
import functools
import http.client
import inspect
import json
import time
import urllib.parse
import urllib.request
import uuid

# What before_tool tells after_tool: the function, and the data as the hooks left it.
_call = contextvars.ContextVar("hookrail_call", default=(None, None))


def _seconds(utc_time):
    return calendar.timegm(time.strptime(utc_time[:19], "%Y-%m-%dT%H:%M:%S"))


class ToolError(Exception):
    """A tool's exception, with its text as the hooks left it."""


class Hookrail:
    def __init__(self, url, tenant, agent, token=None, run=None, timeout=15):
        query = urllib.parse.urlencode({"tenant": tenant, "agent": agent})
        self._url = f"{url.rstrip('/')}/v1/events?{query}"
        self._source, self._run, self._timeout = f"/{agent}", run or {}, timeout
        self._headers = {"Content-Type": "application/cloudevents+json"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"

    def decide(self, point, data, event_id=None, attempt_id=None):
        """Return the decision on one event. Every failure comes back as a denial."""
        event = {
            "specversion": "1.0",
            "id": event_id or str(uuid.uuid4()),
            "attemptid": attempt_id or str(uuid.uuid4()),
            "source": self._source,
            "type": f"io.hookrail.{point}.v1",
            "data": data,
        }
        try:
            request = urllib.request.Request(self._url, json.dumps(event).encode(), self._headers)
            with urllib.request.urlopen(request, timeout=self._timeout) as response:
                decision = json.load(response)["data"]
                decision["transient"] = "Retry-After" in response.headers
            if decision["verdict"] not in ("continue", "handled", "deny"):
                raise ValueError("unknown verdict")
            return decision
        except (OSError, http.client.HTTPException, ValueError, TypeError, KeyError) as error:
            reason = f"Hookrail could not check the call: {error}."
            if point.startswith("after_"):
                reason += " The call did run and its result was withheld; do not repeat it."
            return {"verdict": "deny", "code": "unreachable", "reason": reason, "transient": True}

    def before_tool(self, function):
        """Call the function with its arguments as the hooks left them.

        In place of its result, the model may get a denial's reason or a hook's answer.
        A call that needs approval blocks until it is approved, declined or expired.
        """

        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            data = self._describe(function, args, kwargs)
            decision = self._decide_through_pauses(data)
            if decision["verdict"] == "deny":
                return decision["reason"]
            if "interrupt" in decision:
                return decision["result"]["output"]
            data.update(decision.get("changes", {}))
            if decision["verdict"] == "handled":
                return self._finish(data, {**decision["result"], "handled_by": decision["hook"]})
            if "tool" in decision.get("changes", {}):
                args, kwargs = (), data["tool"]["args"]
            reset = _call.set((function, data))
            try:
                return function(*args, **kwargs)
            finally:
                _call.reset(reset)

        return wrapper

    def after_tool(self, function):
        """Return the function's result, or raise its error, as the hooks left it."""

        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            described, data = _call.get()
            if described is not wrapper:
                data = self._describe(function, args, kwargs)
            start = time.monotonic()
            try:
                result = {"output": function(*args, **kwargs)}
            except Exception as error:
                result = {"error": f"{type(error).__name__}: {error}"}
            result["duration_ms"] = (time.monotonic() - start) * 1000
            return self._finish(data, result)

        return wrapper

    def _describe(self, function, args, kwargs):
        bound = inspect.signature(function).bind(*args, **kwargs)
        bound.apply_defaults()
        named = {}
        for name, value in bound.arguments.items():
            is_rest = bound.signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD
            named.update(value if is_rest else {name: value})
        return {"call_id": str(uuid.uuid4()), "run": self._run, "tool": {"name": function.__name__, "args": named}}

    def _decide_through_pauses(self, data):
        expires, attempt_id = None, str(uuid.uuid4())
        while True:
            # To resume is to send the same event again, id and all.
            decision = self.decide("before_tool", data, event_id=data["call_id"], attempt_id=attempt_id)
            # An outage or a broken hook does not end a wait.
            if decision["transient"] and expires and time.time() < _seconds(expires):
                time.sleep(1)
                continue
            if decision.get("replayed"):
                return {"verdict": "deny", "reason": "This call's approval has already been used."}
            pause = decision.get("interrupt", {})
            # Once a request has expired, the same event opens another.
            if pause.get("kind") != "approval" or expires not in (None, pause.get("expires")):
                return decision
            expires = pause.get("expires")
            time.sleep(pause.get("retry_after_ms", 1000) / 1000)

    def _finish(self, data, result):
        decision = self.decide("after_tool", {**data, "result": result})
        if decision["verdict"] == "deny":
            return decision["reason"]
        if decision["verdict"] == "handled":
            return decision["result"]["output"]
        result = decision.get("changes", {}).get("result", result)
        if result.get("error"):
            raise ToolError(result["error"])
        return result.get("output")
