import asyncio

import httpx
import pytest
from service import Service

from hookrail_agents import Denied, Hookrail, Paused, ToolCall, remote

CONFIG = """
hooks:
  - {name: plain-http, type: remote, agents: [plain-http], points: [before_tool],
     with: {url: "%s", headers: {Authorization: Bearer s3}}}
  - {name: async-http, type: remote, agents: [async-http], points: [before_tool], with: {url: "%s"}}
  - {name: plain-nats, type: remote, agents: [plain-nats], points: [before_tool], with: {subject: hooks.plain}}
  - {name: async-nats, type: remote, agents: [async-nats], points: [before_tool], with: {subject: hooks.async}}
"""


def review(event):
    tool = event.data["tool"]
    match tool["name"]:
        case "refund":
            return remote.deny("A refund needs a person.")
        case "weather":
            return remote.answer("Sunny.")
        case "calendar":
            return remote.pause("https://example.org/login", "Sign in first.")
        case "send_email":
            tool["args"]["body"] += f" From {event.tenant} at {event.point}."
        case "broken":
            raise RuntimeError(tool["args"])
        case "unclear":
            return False


async def review_async(event):
    await asyncio.sleep(0)
    return review(event)


@pytest.fixture(scope="module")
def served(binary, tmp_path_factory):
    directory = tmp_path_factory.mktemp("remote")
    with (
        remote.Server(review, "http://127.0.0.1:0", token="s3") as plain,
        remote.Server(review_async, "http://127.0.0.1:0") as other,
    ):
        assert httpx.post(plain.url, json={}).status_code == 401
        (directory / "hookrail.yaml").write_text(CONFIG % (plain.url, other.url))
        with (
            Service(binary, directory / "data", directory / "hookrail.yaml") as service,
            remote.Server(review, service.nats, subject="hooks.plain"),
            remote.Server(review_async, service.nats, subject="hooks.async"),
        ):
            yield service


@pytest.mark.parametrize("agent", ["plain-http", "async-http", "plain-nats", "async-nats"])
def test_a_function_is_a_hook(served, agent, caplog):
    def call(name, **args):
        return hooks.call(ToolCall(name, args), lambda call: call.args).output

    with Hookrail(served.nats, tenant="acme", agent=agent) as hooks:
        assert call("lookup", id=2**70) == {"id": 2**70}
        assert call("send_email", body="Hi.") == {"body": "Hi. From acme at before_tool."}
        assert call("weather") == "Sunny."
        with pytest.raises(Denied, match="needs a person"):
            call("refund")
        with pytest.raises(Paused) as paused:
            call("calendar")
        assert paused.value.interrupt.url == "https://example.org/login"
        for name in ("broken", "unclear"):
            with pytest.raises(Denied, match="hook_error"):
                call(name, text="private")
    assert "RuntimeError" in caplog.text and "private" not in caplog.text
