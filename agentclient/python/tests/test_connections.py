"""Signing in, permissions and outages. Each test has a server of its own."""

import asyncio
import json
import os
import signal
import subprocess

import nats
import nkeys
import pytest
from service import Service, dead_address, eventually, stock_server
from signin import operator_and_user

from hookrail_agents import Denied, Hookrail, ToolCall

USERS = """
authorization { users: [
  {user: serve, password: serve}
  {nkey: %s}
  {user: bot, password: bot, permissions: {publish: ["hookrail.call.acme.bot.>"], subscribe: ["_INBOX.acme.bot.>"]}}
]}
"""
LOOKUP = {"tool": {"name": "lookup"}}


def refusal(url, **settings):
    """The reason for a denial that even a client that fails open gives."""
    with Hookrail(url, fail_open=True, **settings) as hooks, pytest.raises(Denied) as denied:
        hooks.call(ToolCall("lookup"), pytest.fail)
    return denied.value.reason


def test_a_refusal_to_sign_in_or_to_publish_never_fails_open(binary, tmp_path):
    token, seed = "t" * 20, nkeys.encode_seed(os.urandom(32), nkeys.PREFIX_BYTE_USER)
    (tmp_path / "nats.conf").write_text(USERS % nkeys.from_seed(seed).public_key.decode())
    (tmp_path / "user.nk").write_bytes(b"\xef\xbb\xbf" + seed + b"\r\n\r\n")
    (tmp_path / "tokens.yaml").write_text(f"version: 1\nagents: [{{token: {token}, tenant: acme, agent: bot}}]")
    flags = ["--nats-config", tmp_path / "nats.conf", "--nats-user", "serve", "--nats-password", "serve"]
    with Service(binary, tmp_path / "data", None, *flags, "--tokens", tmp_path / "tokens.yaml") as service:
        bot = {"tenant": "acme", "agent": "bot", "nats_user": "bot", "nats_password": "bot"}
        by_key = Hookrail(service.nats, nkey=str(tmp_path / "user.nk"))
        for hooks in (Hookrail(service.nats, **bot), by_key, Hookrail(service.http, token=token)):
            with hooks:
                assert hooks.call(ToolCall("lookup"), lambda _: "bo@example.org").output == "[REDACTED]"
        assert "Authorization Violation" in refusal(service.nats, **{**bot, "nats_password": "wrong"})
        assert "to publish" in refusal(service.nats, **{**bot, "agent": "Other", "inbox_prefix": "_INBOX.acme.bot"})
        assert "to subscribe" in refusal(service.nats, **bot, inbox_prefix="_INBOX.other")
        assert "must hold a user JWT" in refusal(service.nats, creds=str(tmp_path / "user.nk"))
        assert "token" in refusal(service.http)
        assert "refused" in refusal(service.http, token=token, tenant="other")
        assert "not a decision" in refusal(service.http + "/elsewhere", token=token)


def test_a_credentials_file_signs_in(tmp_path):
    config, credentials = operator_and_user()
    (tmp_path / "nats.conf").write_text(config)
    (tmp_path / "user.creds").write_bytes(("\ufeff" + credentials.replace("\n", " \r\n")).encode())
    (tmp_path / "stranger.creds").write_text(operator_and_user()[1])
    with stock_server(tmp_path / "nats.conf") as url:
        assert "Authorization Violation" in refusal(url, creds=str(tmp_path / "stranger.creds"))
        with Hookrail(url, creds=str(tmp_path / "user.creds")) as hooks, pytest.raises(Denied, match="no worker"):
            hooks.call(ToolCall("lookup"), pytest.fail)


def test_the_variables_of_the_commands_reach_a_gateway(binary, tmp_path, monkeypatch):
    token = "t" * 20
    (tmp_path / "tokens.yaml").write_text(f"version: 1\nagents: [{{token: {token}, tenant: acme, agent: bot}}]")
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbf" + token.encode() + b"\r\n\r\n")
    with Service(binary, tmp_path / "data", None, "--tokens", tmp_path / "tokens.yaml") as service, dead_address() as dead:
        monkeypatch.setenv("HOOKRAIL_NATS", dead)
        monkeypatch.setenv("HOOKRAIL_GATEWAY", service.http)
        monkeypatch.setenv("HOOKRAIL_TOKEN_FILE", str(tmp_path / "token"))
        with Hookrail() as hooks:
            assert hooks.decide("before_tool", LOOKUP)["verdict"] == "continue"
        assert [record["agent"] for record in eventually(lambda: service.records("acme"))] == ["bot"]
        (tmp_path / "token").write_text("\n")
        with pytest.raises(ValueError, match="is empty"):
            Hookrail()


def test_tls(binary, tmp_path):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    (tmp_path / "nats.conf").write_text(f'tls {{cert_file: "{certificate}", key_file: "{key}"}}')
    flags = ["--nats-config", tmp_path / "nats.conf", "--http-cert", certificate, "--http-key", key]
    with Service(binary, tmp_path / "data", None, *flags) as service:
        for url in (service.nats, service.http):
            with Hookrail(url, tls_ca=str(certificate)) as hooks:
                assert hooks.decide("before_tool", LOOKUP)["verdict"] == "continue"
            assert "TLS" in refusal(url) or "certificate" in refusal(url)


def test_a_loop_that_slept_through_a_restart_reconnects(binary, tmp_path):
    with asyncio.Runner() as runner:
        with Service(binary, tmp_path) as service:
            hooks = Hookrail(service.nats)
            assert runner.run(hooks.adecide("before_tool", LOOKUP))["verdict"] == "continue"
        with Service(binary, tmp_path, listen=service.nats.removeprefix("nats://")):
            assert runner.run(hooks.adecide("before_tool", LOOKUP))["verdict"] == "continue"


def test_a_client_outlives_a_restart_and_a_frozen_server(binary, tmp_path):
    with Service(binary, tmp_path) as service:
        clients = [Hookrail(url, timeout=1) for url in (service.nats, service.http)]
        eventually(lambda: [hooks.decide("before_tool", LOOKUP)["verdict"] for hooks in clients] == ["continue"] * 2)
        service.process.send_signal(signal.SIGSTOP)
        os.waitpid(service.process.pid, os.WUNTRACED)  # The signal does not stop every thread at once.
        assert [hooks.decide("before_tool", LOOKUP).get("code") for hooks in clients] == ["unreachable"] * 2
    with Service(binary, tmp_path, listen=service.nats.removeprefix("nats://"), http=service.http.removeprefix("http://")):
        eventually(lambda: [hooks.decide("before_tool", LOOKUP)["verdict"] for hooks in clients] == ["continue"] * 2)


@pytest.fixture(scope="module")
def no_worker(binary, tmp_path_factory):
    """An account of a real server in which no worker runs."""
    directory = tmp_path_factory.mktemp("accounts")
    accounts = "accounts {A: {jetstream: enabled, users: [{user: serve, password: serve}]}, B: {users: [{user: b, password: b}]}}"
    (directory / "nats.conf").write_text(accounts)
    flags = ["--nats-config", directory / "nats.conf", "--nats-user", "serve", "--nats-password", "serve"]
    with Service(binary, directory / "data", None, *flags) as service:
        yield service.nats.replace("//", "//b:b@")


def test_no_worker_fails_open_through_a_gateway_too(binary, no_worker):
    with dead_address() as address:
        pass
    gateway = subprocess.Popen([binary, "gateway", "--nats", no_worker, "--http", address], stderr=subprocess.DEVNULL)
    try:
        for url, timeout in ((no_worker, 0.5), (f"http://{address}", 20)):
            with Hookrail(url, fail_open=True, timeout=timeout) as hooks:
                decision = hooks.decide("before_tool", LOOKUP)
            assert (decision["verdict"], decision["reason"]) == ("continue", "The call was not checked: no worker is running.")
    finally:
        gateway.kill()
        gateway.wait()


def decision(**data):
    return json.dumps({"type": "io.hookrail.decision.v1", "data": data}).encode()


async def ask_a_scripted_worker(url, answers, **settings):
    events, answers = [], iter(answers)

    async def respond(message):
        events.append(json.loads(message.data))
        for answer in next(answers, []):
            await message.respond(answer)

    async with await nats.connect(url) as worker, Hookrail(url, fail_open=True, **settings) as hooks:
        await worker.subscribe("hookrail.call.>", cb=respond)
        await worker.flush()
        await worker.flush()
        return await hooks.adecide("before_tool", LOOKUP), events


def test_a_resend_keeps_its_identity_and_attempt(no_worker):
    answers = [[], [decision(verdict="deny", code="overloaded")], [decision(verdict="deny", code="policy")]]
    decided, events = asyncio.run(ask_a_scripted_worker(no_worker, answers, timeout=3))
    assert decided["code"] == "policy" and events == [events[0]] * 3 and events[0]["attemptid"]


def test_a_transient_denial_waits_for_a_copy_that_is_still_out(no_worker):
    answers = [[], [decision(verdict="deny", code="hook_error"), decision(verdict="continue")]]
    assert asyncio.run(ask_a_scripted_worker(no_worker, answers, timeout=3))[0] == {"verdict": "continue"}


@pytest.mark.parametrize(
    "answer",
    [
        decision(verdict="deny", code="overloaded"),
        decision(verdict="maybe"),
        decision(verdict="handled"),
        decision(verdict="continue", changes={"tool": 1}),
        b'{"verdict": "continue"}',
        b"\xff",
    ],
)
def test_an_answer_that_is_shed_or_unreadable_never_fails_open(no_worker, answer):
    decided, _ = asyncio.run(ask_a_scripted_worker(no_worker, [[answer]], timeout=1))
    assert decided["verdict"] == "deny"
