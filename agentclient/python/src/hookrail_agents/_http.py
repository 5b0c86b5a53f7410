"""Events through the HTTP gateway."""

import ssl
import time
from functools import lru_cache

import httpx

from ._event import Event, read_decision
from ._retry import Failure, NoAnswer, NoWorker, Outage, with_retries
from ._settings import Endpoint
from ._types import Decision


class HTTPTransport:
    def __init__(self, endpoint: Endpoint, blocking: bool) -> None:
        headers = {"Content-Type": "application/cloudevents+json"}
        if token := endpoint.connection.get("token"):
            headers["Authorization"] = f"Bearer {token}"
        kind = httpx.Client if blocking else httpx.AsyncClient
        self._client = kind(headers=headers, verify=endpoint.tls)
        self._base = endpoint.url.rstrip("/")

    async def exchange(self, event: Event, body: bytes, deadline: float) -> Decision:
        async def attempt(_silence: float) -> Decision:
            # The gateway resends after silence, so one request may take all the time that is left.
            return _read(await self._post(event, body, max(deadline - time.monotonic(), 0.001)))

        return await with_retries(attempt, len(body), deadline, isinstance(self._client, httpx.Client))

    async def _post(self, event: Event, body: bytes, timeout: float) -> httpx.Response:
        try:
            url = _events_url(self._base, event.tenant, event.agent)
            response = self._client.post(url, content=body, timeout=timeout)
            return response if isinstance(response, httpx.Response) else await response
        except httpx.PoolTimeout:
            raise Failure("too many calls are waiting for a connection") from None
        except httpx.TimeoutException:
            raise NoAnswer from None
        except (httpx.NetworkError, httpx.RemoteProtocolError) as error:
            if isinstance(error, httpx.ConnectError) and _caused_by_tls(error):
                raise Failure("the TLS handshake with the gateway failed") from None
            raise Outage(f"the gateway at {url.netloc.decode()} is not reachable") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            # Its text could quote the URL's password.
            raise Failure(f"the request to the gateway raised {type(error).__name__}") from None

    async def close(self) -> None:
        if isinstance(self._client, httpx.Client):
            self._client.close()
        else:
            await self._client.aclose()


@lru_cache(maxsize=256)
def _events_url(base: str, tenant: str, agent: str) -> httpx.URL:
    sender = {"tenant": tenant, "agent": agent}
    return httpx.URL(f"{base}/v1/events", params={name: value for name, value in sender.items() if value})


def _caused_by_tls(error: BaseException | None) -> bool:
    return error is not None and (isinstance(error, ssl.SSLError) or _caused_by_tls(error.__cause__ or error.__context__))


def _read(response: httpx.Response) -> Decision:
    status, decision = response.status_code, read_decision(response.content)
    if status in (502, 503, 504):
        raise Outage(f"the gateway answered with status {status}")
    if status == 401:
        raise Failure("the gateway's token is missing or unknown")
    if decision is None or (status != 200 and decision["verdict"] != "deny"):
        raise Failure(f"the answer, with status {status}, is not a decision")
    if decision.get("code") == "unreachable":
        # The gateway gives this code for a publish that NATS forbids too, which must not fail open.
        for outage in (NoWorker(), NoAnswer(), Outage("NATS is not connected")):
            if str(outage) in decision.get("reason", ""):
                raise outage
    return decision
