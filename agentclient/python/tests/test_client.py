import asyncio
import datetime
import json
import multiprocessing
import pickle
import subprocess
import sys
import time
import traceback

import pytest
from opentelemetry import trace
from service import ROOT, Service, dead_address, eventually

from hookrail_agents import CallFailed, Denied, Hookrail, ModelCall, Paused, ToolCall, current_call


def pause_of(function, *args, **kwargs):
    with pytest.raises(Paused) as raised:
        function(*args, **kwargs)
    return raised.value


def test_arguments_are_sent_by_name_and_come_back_in_place(hooks):
    class Deployer:
        @hooks.tool(kind="write", paths=["files"])
        def deploy(self, service, /, env="production", *files, force=False, **options):
            return service, env, files, force, options, current_call().paths

    assert Deployer().deploy("web") == ("web", "staging", (), False, {}, [])
    assert Deployer().deploy("web", "x", "a", "b", at=3) == ("web", "staging", ("a", "b"), False, {"at": 3}, ["a", "b"])


def test_only_a_methods_receiver_is_kept_from_the_hooks(hooks):
    assert hooks.tool(name="lookup")(lambda cls: current_call().args)("first") == {"cls": "first"}


def test_a_blocked_event_loop_is_no_outage(service, tenant, transport):
    async def blocked():
        asyncio.get_running_loop().call_soon(time.sleep, 2.5)
        return await hooks.adecide("before_tool", {"tool": {"name": "drop_table"}})

    with Hookrail(getattr(service, transport), tenant=tenant, timeout=0.2, fail_open=True) as hooks:
        assert asyncio.run(blocked())["verdict"] == "deny"


def test_a_function_whose_work_would_skip_the_hooks_is_refused(hooks):
    def pages():
        yield "bo@example.org"

    with pytest.raises(TypeError, match="generator"):
        hooks.tool(pages)
    with pytest.raises(TypeError, match="async"):
        hooks.call(ToolCall("lookup"), lambda _: asyncio.sleep(0))


def test_a_changed_error_keeps_its_class_and_nothing_of_its_text(hooks):
    class Refused(LookupError):
        def __init__(self, address, status):
            super().__init__(f"No mailbox for {address}")
            self.address, self.status = address, status

    def fail(error):
        def raises(_):
            raise error

        with pytest.raises(type(error)) as raised:
            hooks.call(ToolCall("lookup"), raises)
        return raised.value

    address = "bo@" + "example.org"
    with pytest.raises(CallFailed, match="REDACTED"):
        fail(ExceptionGroup(address, [ValueError()]))
    for error in (Refused(address, 404), OSError(2, address), KeyError(address)):
        changed = fail(error)
        assert isinstance(changed, CallFailed) and "[REDACTED]" in str(changed) and changed.__context__ is None
        assert address not in "".join(traceback.format_exception(changed)) + repr(vars(changed))
    assert fail(Refused(address, 404)).status == 404
    unchanged = ValueError()
    assert fail(unchanged) is unchanged


def test_large_events_and_decisions(service, tenant, transport):
    text = "Some words here. " * 200_000
    with Hookrail(getattr(service, transport), tenant=tenant, timeout=60) as hooks:
        assert hooks.call(ToolCall("lookup"), lambda _: text + "bo@example.org").output == text + "[REDACTED]"


def test_an_output_past_the_limit_is_withheld_and_recorded(hooks, service, tenant):
    with pytest.raises(Denied) as denied:
        hooks.call(ToolCall("lookup"), lambda _: "a" * (32 << 20))
    hooks.close()
    assert (denied.value.code, denied.value.ran) == ("too_large", True)
    assert service.records(tenant)[-1]["result"]["error"] == "the output was withheld: too_large"


def test_a_pause_is_resumed_in_another_process(hooks, service, tenant):
    with hooks.run(user="u-4"):
        paused = pause_of(hooks.tool(name="refund")(lambda amount: "Here."), 12.0)
    service.approve(paused.interrupt.id)
    program = f"""
import sys
from hookrail_agents import Hookrail, Paused, current_call
hooks = Hookrail({service.http!r})
print(hooks.call(Paused.from_json(sys.stdin.read()), lambda call: (call.args, current_call().replayed)).output)
"""
    done = subprocess.run([sys.executable, "-c", program], input=paused.to_json(), capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("({'amount': 12.0}, False)\n", "")


def test_a_pause_that_the_go_client_stored_is_sent_as_it_is(hooks, service, tenant):
    stored = json.loads((ROOT / "integration/compat/testdata/1/paused.json").read_text())
    stored.update(tenant=tenant, event=stored["event"].replace('"amount":40', '"amount" : 4.00000000000000000001e1'))
    paused = pause_of(hooks.call, Paused.from_json(json.dumps(stored)), print)
    again = json.loads(paused.to_json())
    assert again.keys() == stored.keys() and again["interrupt"].keys() <= stored["interrupt"].keys()
    assert '{"amount" : 4.00000000000000000001e1}' in again["event"]
    assert "attemptid" not in again["event"] and json.loads(again["event"])["id"] == json.loads(stored["event"])["id"]
    service.approve(paused.interrupt.id)
    assert hooks.call(pickle.loads(pickle.dumps(paused)), lambda call: call.args).output == {"amount": 40}


@pytest.mark.parametrize("text", ["", "[]", '{"version": 2}', '{"version": 1, "tenant": "a b", "agent": "c", "event": "{}"}'])
def test_what_is_not_a_stored_pause_is_refused(text):
    with pytest.raises(ValueError, match="not a stored pause"):
        Paused.from_json(text)


def test_a_resume_runs_the_approved_content_in_the_callers_types(hooks, service):
    @hooks.tool
    def refund(day, items):
        return day, items, current_call().replayed

    day, items = datetime.date(2030, 1, 2), ["a"]
    paused = pause_of(refund, day, items)
    service.approve(paused.interrupt.id)
    items.append("added after the pause")
    with pytest.raises(ValueError, match="not a pause of that tool"):
        hooks.resume(paused, hooks.tool(name="other")(print))
    assert hooks.resume(Paused.from_json(paused.to_json()), refund, day=day, items=items) == (day, ["a"], False)


def test_each_resume_is_an_attempt_of_its_own(binary, tmp_path):
    (tmp_path / "hookrail.yaml").write_text("hooks: [{name: ask, type: approval, tools: [refund], with: {once: true}}]")
    with Service(binary, tmp_path / "data", tmp_path / "hookrail.yaml") as service, Hookrail(service.nats) as hooks:
        paused = pause_of(hooks.call, ToolCall("refund"), pytest.fail)
        service.approve(paused.interrupt.id)
        assert hooks.call(paused, lambda _: "Refunded.").output == "Refunded."
        with pytest.raises(Denied, match="policy"):
            hooks.call(paused, pytest.fail)


def test_waiting_out_a_pause(service, tenant):
    told = []

    def on_pause(interrupt):
        told.append(interrupt)
        service.approve(interrupt.id)

    with Hookrail(service.nats, tenant=tenant, on_pause=on_pause) as hooks:
        assert hooks.call(ToolCall("refund"), lambda call: call.replayed).output is False
    assert [interrupt.kind for interrupt in told] == ["approval"]


def test_failing_open_is_only_for_a_new_call_and_an_absent_service(hooks, transport):
    paused = pause_of(hooks.call, ToolCall("refund"), print)

    async def give_up(lenient):
        async with asyncio.timeout(0.02):
            await lenient.acall(ToolCall("drop_table"), pytest.fail)

    with dead_address() as dead, Hookrail(f"{transport}://{dead}", timeout=0.3, fail_open=True) as lenient:
        assert lenient.call(ToolCall("lookup"), lambda _: "Ran.").output == "Ran."
        with pytest.raises(Denied):
            lenient.call(paused, pytest.fail)
        with pytest.raises(TimeoutError):
            asyncio.run(give_up(lenient))
    with pytest.raises(Denied, match="closed"):
        lenient.call(ToolCall("lookup"), pytest.fail)


def test_a_call_that_is_cancelled_or_left_is_still_recorded(hooks, service, tenant):
    async def cancelled():
        async def body(_):
            asyncio.current_task().cancel()
            await asyncio.Event().wait()

        await hooks.acall(ToolCall("lookup"), body)

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancelled())
    for _ in hooks.stream(ModelCall("m", "Hi."), lambda _: iter(lambda: "Some more words, ", None)):
        break
    hooks.close()
    assert sorted(record["point"] for record in service.records(tenant)) == [
        "after_model",
        "after_tool",
        "before_model",
        "before_tool",
    ]


def test_a_stream_that_breaks_off_releases_no_part_of_a_value(hooks):
    def pieces(_):
        yield "Thanks for asking about that. Write to bo@exa"
        raise ConnectionError("lost al@example.org")

    read = []
    with pytest.raises(ConnectionError, match=r"lost \[REDACTED\]"):
        read.extend(hooks.stream(ModelCall("m", "Hi."), pieces))
    assert "Thanks" in "".join(read) and "bo@" not in "".join(read)


@pytest.mark.parametrize("hold", [False, True])
def test_a_stream_cut_anywhere_gives_the_text_of_the_whole(service, tenant, hold):
    text = "Hi \ud83d\ude00, write to bo@example.org or al@example.org. " * 20
    with Hookrail(service.nats, tenant=tenant, hold_streams=hold) as hooks:
        read = list(hooks.stream(ModelCall("m", "Hi."), lambda _: iter(text)))
    assert "".join(read) == "Hi \U0001f600, write to [REDACTED] or [REDACTED]. " * 20
    assert (len(read) == 1) == hold


def test_observed_events_are_sent_by_close(service, tenant, transport):
    with Hookrail(getattr(service, transport), tenant=tenant, observe_after=True) as hooks:
        assert hooks.call(ToolCall("lookup"), lambda _: "bo@example.org").output == "bo@example.org"
        assert hooks.observe("after_tool", {"tool": {"name": "lookup"}, "result": {}})
        assert hooks.observe("before_tool", {})
    assert not hooks.observe("before_tool", {})
    stats = hooks.observe_stats
    assert (stats.queued, stats.delivered, stats.failed, stats.dropped) == (0, 2, 1, 1)
    assert [record["enforced"] for record in service.records(tenant) if record["point"] == "after_tool"] == [False, False]


def test_the_queue_of_observed_events_is_bounded():
    with dead_address() as dead, Hookrail(f"nats://{dead}", timeout=0.05) as hooks:
        assert [hooks.observe("after_tool", {"result": {"output": "a" * (30 << 20)}}) for _ in range(3)] == [True, True, False]
    assert eventually(lambda: hooks.observe_stats.failed == 2)


def test_the_run_and_the_trace_reach_the_record(service, tenant, monkeypatch):
    variables = {
        "NATS": service.nats,
        "TENANT": tenant,
        "AGENT": "bot",
        "RUN": '{"project": "p", "user": "x"}',
        "TIMEOUT": "1m30s",
    }
    for name, value in variables.items():
        monkeypatch.setenv(f"HOOKRAIL_{name}", value)
    span = trace.NonRecordingSpan(trace.SpanContext(0xABC, 0xDEF, is_remote=False))
    with Hookrail() as hooks, hooks.run(id="r-1"), hooks.run(user=4), trace.use_span(span):
        hooks.decide("before_tool", {"tool": {"name": "lookup"}})
    monkeypatch.undo()
    (entry,) = service.entries(tenant)
    assert entry["data"]["run"] == {"id": "r-1", "project": "p", "user": "4"} and entry["data"]["agent"] == "bot"
    assert f"{0xABC:032x}" in entry["traceparent"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"url": "ftp://host"}, "URL"),
        ({"tenant": "a.b"}, "tenant"),
        ({"timeout": 0}, "timeout"),
        ({"inbox_prefix": "replies"}, "inbox prefix"),
        ({"token": "a\nb"}, "token"),
        ({"creds": "missing.creds"}, "missing.creds"),
        ({"tennant": "acme"}, "unknown setting: tennant"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Hookrail(**settings)


def test_one_client_serves_many_loops_and_a_forked_child(service, tenant, transport):
    def check():
        assert hooks.decide("before_tool", {"tool": {"name": "drop_table"}})["code"] == "policy"
        assert asyncio.run(hooks.adecide("before_tool", {"tool": {"name": "drop_table"}}))["code"] == "policy"

    with Hookrail(getattr(service, transport), tenant=tenant) as hooks:
        check()
        child = multiprocessing.get_context("fork").Process(target=check)
        child.start()
        child.join()
        assert child.exitcode == 0
        check()


def test_a_program_that_never_closes_its_client_ends_quietly_with_its_events_sent(service, tenant, transport):
    program = f"""
import asyncio
from hookrail_agents import Hookrail
hooks, data = Hookrail({getattr(service, transport)!r}, tenant={tenant!r}), {{"tool": {{"name": "lookup"}}}}
asyncio.run(hooks.adecide("before_tool", data))
asyncio.new_event_loop().run_until_complete(hooks.adecide("before_tool", data))
hooks.decide("before_tool", data)
hooks.observe("before_tool", data)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr, len(service.records(tenant))) == (0, "", 4)
