"""A client's settings, from its arguments and from the variables that the commands read."""

import json
import math
import os
import re
import ssl
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypedDict, cast

from ._event import check_name
from ._types import Interrupt, Run


class Connection(TypedDict, total=False):
    """How to sign in. Each has a variable: `nats_user` is HOOKRAIL_NATS_USER."""

    token: str
    token_file: str
    creds: str
    nkey: str
    nats_token: str
    nats_user: str
    nats_password: str
    tls_ca: str
    tls_cert: str
    tls_key: str
    inbox_prefix: str


@dataclass(frozen=True)
class Endpoint:
    url: str = field(repr=False)
    connection: Connection = field(repr=False)

    @classmethod
    def read(cls, url: str | None, given: Connection) -> "Endpoint":
        if unknown := given.keys() - Connection.__annotations__.keys():
            raise TypeError(f"unknown setting: {', '.join(sorted(unknown))}")
        url = (url or _variable("gateway") or _variable("nats") or os.environ.get("NATS_URL") or "nats://127.0.0.1:4222").strip()
        if not re.match(r"(https?|nats|tls)://[^/]|[^/]+$", url, re.IGNORECASE):
            raise ValueError("the URL must look like nats://host:4222 or http://host:8080")
        values = {name: str(given.get(name) or _variable(name)) for name in Connection.__annotations__}
        if not re.fullmatch(r"(_INBOX[._][^*>\s]+)?", values["inbox_prefix"]):
            raise ValueError("the inbox prefix must start with _INBOX. or _INBOX_, as workers answer to nothing else")
        for name in ("token_file", "creds", "nkey", "tls_ca", "tls_cert", "tls_key"):
            if values[name] and not os.path.exists(values[name]):
                raise ValueError(f"{name}: there is no file {values[name]}")
        if values["token_file"] and not given.get("token"):
            values["token"] = Path(values["token_file"]).read_text("utf-8-sig", errors="replace").strip()
            if not values["token"]:
                raise ValueError(f"token_file: {values['token_file']} is empty")
        if not re.fullmatch(r"[!-~]*", values["token"]):
            raise ValueError("the token must be ASCII characters with no spaces")
        return cls(url, cast(Connection, {name: value for name, value in values.items() if value}))

    @property
    def is_http(self) -> bool:
        return self.url.lower().startswith(("http://", "https://"))

    @cached_property
    def tls(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.connection.get("tls_ca"))
        if certificate := self.connection.get("tls_cert"):
            context.load_cert_chain(certificate, self.connection.get("tls_key"))
        return context


@dataclass(frozen=True)
class Settings:
    endpoint: Endpoint
    tenant: str
    agent: str
    run: Run = field(repr=False)
    timeout: float
    fail_open: bool
    observe_after: bool
    hold_streams: bool
    on_pause: Callable[[Interrupt], object] | None


def read_name(what: str, given: str | None, default: str, endpoint: Endpoint) -> str:
    # A gateway's token may be bound to the name, and then fills it in.
    name = given or _variable(what) or ("" if endpoint.is_http and "token" in endpoint.connection else default)
    check_name(what, name)
    return name


def read_run() -> Run:
    try:
        run = json.loads(_variable("run") or "{}")
    except ValueError:
        run = None
    if not isinstance(run, dict):
        raise ValueError('HOOKRAIL_RUN must be a JSON object, such as {"user":"u-4"}')
    return cast(Run, run)


def read_timeout(given: float | None) -> float:
    if given is None:
        text, part = _variable("timeout") or "10s", r"(\d+\.?\d*|\.\d+)(ms|s|m|h)"
        if not re.fullmatch(f"({part})+", text):
            raise ValueError("HOOKRAIL_TIMEOUT must be a duration, such as 10s or 500ms")
        given = sum(float(number) * {"ms": 0.001, "s": 1, "m": 60, "h": 3600}[unit] for number, unit in re.findall(part, text))
    if not 0 < given < math.inf:
        raise ValueError("the timeout must be a number of seconds above zero")
    return given


def _variable(setting: str) -> str:
    return os.environ.get("HOOKRAIL_" + setting.upper(), "").strip()
