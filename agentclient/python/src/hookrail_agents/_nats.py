"""Events as NATS requests."""

import asyncio
import contextlib
import itertools
import os
import re
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path

import nats.errors
from nats.aio.client import Client, RawCredentials
from nats.aio.msg import Msg

from ._event import MAX_EVENT_BYTES, TRANSIENT, Event, read_decision
from ._retry import MAX_SILENCE, Failure, NoAnswer, NoWorker, Outage, with_retries
from ._settings import Endpoint
from ._types import Decision

_SIZE, _TRANSFER, _OFFSET, _LOST = "Hookrail-Size", "Hookrail-Transfer", "Hookrail-Offset", "Hookrail-Lost"
_SEED = r"\bSU[A-Z2-7]{56}\b"
_NOT_CONNECTED = "NATS is not connected"
_TRANSFER_LOST = "a worker dropped the transfer of a large message"


async def connect(
    endpoint: Endpoint, name: str, on_error: Callable[[Exception], Awaitable[None]], on_close: Callable[[], Awaitable[None]]
) -> Client:
    """Makes one connection, which does not reconnect: a buffer would deliver requests whose caller has long given up."""
    client, sign_in = Client(), endpoint.connection
    servers = [url.strip() for url in endpoint.url.split(",") if url.strip()]
    try:
        await client.connect(
            [url if "://" in url else f"nats://{url}" for url in servers],
            name=name,
            error_cb=on_error,
            closed_cb=on_close,
            allow_reconnect=False,
            max_reconnect_attempts=1,
            reconnect_time_wait=0,
            pending_size=-1,
            # The defaults take minutes to notice a server that has vanished.
            ping_interval=2,
            max_outstanding_pings=3,
            user_credentials=_credentials(sign_in["creds"]) if "creds" in sign_in else None,
            nkeys_seed_str=_find(sign_in["nkey"], "an NKey seed", _SEED) if "nkey" in sign_in else None,
            token=sign_in.get("nats_token"),
            user=sign_in.get("nats_user"),
            password=sign_in.get("nats_password"),
            tls=endpoint.tls if sign_in.keys() & {"tls_ca", "tls_cert"} else None,
        )
    except Exception as error:
        with contextlib.suppress(Exception):
            await client.close()
        if isinstance(error, nats.errors.NoServersError | TimeoutError | ConnectionError) or "empty response" in str(error):
            raise Outage(_NOT_CONNECTED) from None
        raise Failure(f"cannot connect to NATS: {error}") from None
    return client


def _credentials(path: str) -> RawCredentials:
    # The NATS client misreads a file with CRLF, and never returns from one with no JWT.
    jwt, seed = _find(path, "a user JWT", r"eyJ[\w-]+\.[\w-]+\.[\w-]+"), _find(path, "an NKey seed", _SEED)
    return RawCredentials(f"BEGIN NATS USER JWT\n{jwt}\nBEGIN USER NKEY SEED\n{seed}\n")


def _find(path: str, what: str, pattern: str) -> str:
    if found := re.search(pattern, Path(path).read_text("utf-8", "replace")):
        return found[0]
    raise ValueError(f"{path} must hold {what}, as UTF-8 text")


class _Waiter:
    """Takes the replies to one request. Every attempt is answered to it, so a slow first one still counts."""

    __slots__ = ("_arrived", "answers", "reply", "subject")

    def __init__(self, subject: str, reply: str) -> None:
        self.subject, self.reply = subject, reply
        self.answers: deque[Msg | Failure] = deque()
        self._arrived: asyncio.Future[None] | None = None

    def offer(self, answer: Msg | Failure) -> None:
        self.answers.append(answer)
        self._wake()

    def _wake(self) -> None:
        if self._arrived and not self._arrived.done():
            self._arrived.set_result(None)

    async def next(self, timeout: float) -> Msg:
        if not self.answers:
            loop = asyncio.get_running_loop()
            self._arrived, timer = loop.create_future(), loop.call_later(timeout, self._wake)
            try:
                await self._arrived
            finally:
                timer.cancel()
        answer = self.answers.popleft() if self.answers else NoAnswer()
        if isinstance(answer, Failure):
            raise answer
        return answer


class NATSTransport:
    """Belongs to one event loop. Client.request would not do: it shows a forbidden publish as a timeout."""

    def __init__(self, endpoint: Endpoint, tenant: str, agent: str) -> None:
        self._endpoint, self._name = endpoint, f"hookrail agent {tenant}/{agent}"
        self._inbox = f"{endpoint.connection.get('inbox_prefix', f'_INBOX.{tenant}.{agent}')}.{os.urandom(16).hex()}."
        self._numbers = itertools.count()
        self._waiters: dict[str, _Waiter] = {}
        self._client: Client | None = None
        self._connecting: asyncio.Task[Client | Failure] | None = None

    async def exchange(self, event: Event, body: bytes, deadline: float) -> Decision:
        announced = False
        # How long the client waited for each copy of the event that has had no answer.
        silences: list[float] = []

        async def receive(silence: float) -> Decision:
            nonlocal announced
            reply = await waiter.next(min(silence, deadline - time.monotonic()))
            announced = announced or bool(reply.headers and _SIZE in reply.headers)
            if decision := read_decision(reply.data or await self._download(event, reply, deadline)):
                return decision
            raise Failure("the answer is not a decision")

        async def attempt(silence: float) -> Decision:
            if not waiter.answers:
                client = self._client if self._client and self._client.is_connected else await self._connected(deadline)
                if len(body) <= client.max_payload:
                    await _publish(client, waiter.subject, waiter.reply, body)
                else:
                    await self._upload(client, event, body, waiter, deadline)
            try:
                decision = await receive(silence)
            except NoAnswer:
                silences.append(silence)
                raise
            # A copy that is still out may pass, and a budget would then be charged for a call that is not made.
            with contextlib.suppress(Failure):
                while silences and decision.get("code") in TRANSIENT - {"overloaded"}:
                    later = await receive(2 * silences.pop())
                    decision = decision if later.get("code") in TRANSIENT else later
            return decision

        try:
            with self._waiter(f"hookrail.call.{event.tenant}.{event.agent}.{event.point}") as waiter:
                return await with_retries(attempt, len(body), deadline, blocking=False)
        except Outage:
            if announced:
                # This must not fail open: there was a decision, which may have been a denial.
                raise Failure("the decision could not be fetched") from None
            raise

    @contextlib.contextmanager
    def _waiter(self, subject: str) -> Iterator[_Waiter]:
        reply = f"{self._inbox}{next(self._numbers)}"
        self._waiters[reply] = waiter = _Waiter(subject, reply)
        try:
            yield waiter
        finally:
            del self._waiters[reply]

    async def _request(self, subject: str, headers: dict[str, str], body: bytes, deadline: float) -> Msg:
        client = await self._connected(deadline)
        with self._waiter(subject) as waiter:
            await _publish(client, subject, waiter.reply, body, headers)
            return await waiter.next(min(2 * MAX_SILENCE, deadline - time.monotonic()))

    async def _upload(self, client: Client, event: Event, body: bytes, waiter: _Waiter, deadline: float) -> None:
        opened = await self._request(waiter.subject, {_SIZE: str(len(body))}, b"", deadline)
        if not opened.headers or _TRANSFER not in opened.headers:
            waiter.offer(opened)
            return
        subject, size = _chunk_subject(event, opened), max(client.max_payload - 512, client.max_payload // 2)
        *offsets, last = range(0, len(body), size)
        for offset in offsets:
            await self._request(subject, {_OFFSET: str(offset)}, body[offset : offset + size], deadline)
        await _publish(client, subject, waiter.reply, body[last:], {_OFFSET: str(last)})

    async def _download(self, event: Event, announcement: Msg, deadline: float) -> bytes:
        announced = (announcement.headers or {}).get(_SIZE, "0")
        if not announced.isdecimal() or int(announced) > MAX_EVENT_BYTES:
            raise Failure("the answer announces a size that no decision has")
        whole, size = bytearray(), int(announced)
        while len(whole) < size:
            chunk = await self._request(_chunk_subject(event, announcement), {_OFFSET: str(len(whole))}, b"", deadline)
            if not 0 < len(chunk.data) <= size - len(whole):
                raise Outage(_TRANSFER_LOST)
            whole += chunk.data
        return bytes(whole)

    async def _connected(self, deadline: float) -> Client:
        if self._client and self._client.is_connected:
            return self._client
        if not self._connecting or self._connecting.done():
            self._connecting = asyncio.create_task(self._connect())
        # Calls share the attempt, so one that is cancelled must not end it.
        done, _ = await asyncio.wait([self._connecting], timeout=deadline - time.monotonic())
        outcome = done.pop().result() if done else Outage(_NOT_CONNECTED)
        if isinstance(outcome, Failure):
            raise type(outcome)(*outcome.args)
        return outcome

    async def _connect(self) -> Client | Failure:
        try:
            client = await connect(self._endpoint, self._name, self._on_error, self._on_close)
        except Failure as failure:
            return failure
        try:
            # Replies are bounded by the calls that wait for them.
            await client.subscribe(self._inbox + "*", cb=self._deliver, pending_bytes_limit=-1)
            # A server reports a forbidden subscription before it answers a later ping. The first ping overtakes it.
            await client.flush(2)
            await client.flush(2)
            if "permissions violation" not in str(client.last_error):
                self._client = client
                return client
            return Failure(f"NATS permissions forbid this user to subscribe to its inbox, {self._inbox}*")
        except nats.errors.Error:
            return Outage(_NOT_CONNECTED)
        finally:
            if self._client is not client:
                await client.close()

    async def _deliver(self, message: Msg) -> None:
        if waiter := self._waiters.get(message.subject):
            headers = message.headers or {}
            if not message.data and headers.get("Status") == "503":
                waiter.offer(NoWorker())
            else:
                waiter.offer(Outage(_TRANSFER_LOST) if _LOST in headers else message)

    async def _on_error(self, error: Exception) -> None:
        text = str(error).lower()
        if "permissions violation" in text:
            for waiter in self._waiters.values():
                if f'"{waiter.subject.lower()}"' in text:
                    waiter.offer(Failure(f"NATS permissions forbid this user to publish to {waiter.subject}"))
                elif f'"{self._inbox.lower()}*"' in text:
                    waiter.offer(Failure(f"NATS permissions forbid this user to subscribe to its inbox, {self._inbox}*"))

    async def _on_close(self) -> None:
        if self._client and self._client.is_closed:
            self._client = None
            for waiter in self._waiters.values():
                waiter.offer(Outage(_NOT_CONNECTED))

    async def close(self) -> None:
        if self._connecting:
            self._connecting.cancel()
        if self._client:
            with contextlib.suppress(OSError):
                await self._client.close()


async def _publish(client: Client, subject: str, reply: str, body: bytes, headers: dict[str, str] | None = None) -> None:
    try:
        await client.publish(subject, body, reply, headers)
    except (nats.errors.ConnectionClosedError, nats.errors.OutboundBufferLimitError, OSError):
        raise Outage(_NOT_CONNECTED) from None
    except nats.errors.Error as error:
        raise Failure(f"the event cannot be published: {error}") from None


def _chunk_subject(event: Event, opened: Msg) -> str:
    return f"hookrail.chunk.{event.tenant}.{event.agent}.{(opened.headers or {}).get(_TRANSFER, '')}"
