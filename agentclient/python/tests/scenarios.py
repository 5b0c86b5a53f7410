"""Runs integration/scenarios, whose README describes the data.

A driver is `async def drive(hooks, script, stored=None)`. It makes the scenario's calls, adds to `script.reads`,
and returns the stored form of a pause, if there is one. It is given that again to resume.
"""

import asyncio
import contextlib
import json
import re
import threading
import uuid

import pytest
from service import ROOT, dead_address, eventually

from hookrail_agents import Denied, Hookrail

SCENARIOS = {scenario["name"]: scenario for scenario in json.loads((ROOT / "integration/scenarios/scenarios.json").read_text())}
MEMBERS = {"name", "kind", "target", "inputs", "returns", "raises", "pieces", "usage", "given", "expect"}
EXPECTATIONS = {"runs", "received", "reads", "never", "live", "denied", "records"}


def unmet(framework):
    """The scenarios that the framework's row in docs/python.md lists as not met."""
    row = re.search(rf"^\| {re.escape(framework)} \|.*\|([^|]*)\|$", (ROOT / "docs/python.md").read_text(), re.MULTILINE)
    names = set(re.findall(r'"([^"]+)"', row[1]))
    assert names <= SCENARIOS.keys()
    return names


def each_scenario(framework=None):
    """A scenario that the docs list as not met still runs, and must fail."""
    not_met = unmet(framework) if framework else ()
    fails = pytest.mark.xfail(reason="docs/python.md says that it is not met", strict=True)
    return pytest.mark.parametrize("name", [pytest.param(name, marks=[fails] if name in not_met else []) for name in SCENARIOS])


class ToolFailure(Exception):
    pass


class Script:
    """The body of a scenario's call, and what became of it."""

    def __init__(self, name, **changes):
        self.scenario = scenario = {**SCENARIOS[name], **changes}
        self.kind, self.target, self.inputs = scenario["kind"], scenario["target"], scenario["inputs"]
        self.usage = scenario.get("usage", {"input_tokens": 1, "output_tokens": 1})
        self.model_name = self.target if self.kind in ("model", "stream") else "scripted"
        self.message = self.inputs[0] if self.kind in ("model", "stream") else "Go on."
        self.received, self.reads, self.denials, self.streamed = [], [], [], []
        self._has_read = threading.Event()

    def body(self, received=None):
        self.received.append(received)
        if "raises" in self.scenario:
            raise ToolFailure(self.scenario["raises"])
        return self.scenario.get("returns", "Done.")

    def tool(self):
        def tool(q: str, env: str = "") -> str:
            """The scenario's tool."""
            return self.body({"q": q, **({"env": env} if env else {})})

        tool.__name__ = self.target
        return tool

    def pieces(self, received):
        self.received.append(received)
        *first, last = self.scenario["pieces"]
        yield from first
        assert self._has_read.wait(10), "the stream is not live"
        yield last

    async def apieces(self, received):
        pieces = self.pieces(received)
        while (piece := await asyncio.to_thread(next, pieces, None)) is not None:
            yield piece

    def read_piece(self, text):
        self.streamed.append(text)
        if self.scenario["expect"]["live"] in "".join(self.streamed):
            self._has_read.set()


class Interrupted(BaseException):
    """As KeyboardInterrupt, which is how a synchronous call is cancelled."""


def run_scenario(name, service, drive, transport="nats", blocking=False, in_framework=True):
    script, tenant, run_id = Script(name), f"t{uuid.uuid4().hex}", uuid.uuid4().hex
    given, expect = script.scenario.get("given"), script.scenario["expect"]
    assert script.scenario.keys() <= MEMBERS and expect.keys() <= EXPECTATIONS
    assert script.kind in ("tool", "model", "stream", "handoff")
    assert given in (None, "approved", "declined", "stopped", "down", "cancelled")

    async def attempt(url, stored=None, **options):
        async with Hookrail(url, tenant=tenant, agent="bot", **options) as hooks:
            with hooks.run(id=run_id, user="u-4"):
                try:
                    return await drive(hooks, script, stored)
                except Denied as denied:
                    script.denials.append(denied.code)
                    script.reads.append(denied.reason)
                except ToolFailure as failure:
                    script.reads.append(str(failure))

    async def cancel(url):
        def on_pause(_):
            if blocking:
                raise Interrupted
            task.cancel()

        task = asyncio.create_task(attempt(url, fail_open=True, on_pause=on_pause))
        with pytest.raises(Interrupted if blocking else asyncio.CancelledError):
            await task

    url = getattr(service, transport)
    if given == "stopped":
        service.command("stop", "--tenant", tenant)
        with Hookrail(url, tenant=tenant) as probe:
            eventually(lambda: probe.decide("before_tool", {"tool": {"name": "probe"}}).get("code") == "stopped")
    with dead_address() if given == "down" else contextlib.nullcontext() as dead:
        if given == "cancelled":
            stored = asyncio.run(cancel(url))
        else:
            stored = asyncio.run(attempt(f"{transport}://{dead}", timeout=0.2) if dead else attempt(url))
    if given in ("approved", "declined"):
        assert isinstance(stored, str) and not script.received
        script.reads.clear()
        decision = ["approve"] if given == "approved" else ["decline", "--reason", "Not this one."]
        service.command("approvals", *decision, service.pending_approval(tenant))
        stored = asyncio.run(attempt(url, stored))
    assert stored is None
    check(script, [record for record in service.records(tenant) if record["name"] == script.target], run_id, in_framework)


def check(script, records, run_id, in_framework):
    expect = script.scenario["expect"]
    reads = script.reads + (["".join(script.streamed)] if script.kind == "stream" else [])
    assert len(script.received) == expect["runs"]
    if "received" in expect:
        assert_pairs(expect["received"], script.received, lambda wanted, got: wanted == got)
    if "reads" in expect:
        assert_pairs(expect["reads"], reads, lambda wanted, got: wanted in got)
    if "never" in expect:
        assert not [text for text in reads if expect["never"] in text]
    model_reads_denial = in_framework and script.kind == "tool" and script.scenario.get("given") not in ("stopped", "down")
    assert script.denials == ([expect["denied"]] if "denied" in expect and not model_reads_denial else [])
    if "records" in expect:
        assert_pairs(expect["records"], records, has_members)
    assert all(has_members({"id": run_id, "user": "u-4"}, record["run"]) for record in records)


def has_members(wanted, got):
    if not isinstance(wanted, dict):
        return wanted == got
    return isinstance(got, dict) and all(has_members(value, got.get(name)) for name, value in wanted.items())


def assert_pairs(wanted, got, matches):
    def pairs(wanted, got):
        if not wanted:
            return not got
        return any(matches(wanted[0], item) and pairs(wanted[1:], got[:i] + got[i + 1 :]) for i, item in enumerate(got))

    assert pairs(wanted, got), f"wanted {wanted}, got {got}"
