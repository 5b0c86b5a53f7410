"""A NATS operator with one account and one user, as `nsc` would make them."""

import base64
import json
import os

import nkeys


def new_key(prefix):
    return nkeys.from_seed(nkeys.encode_seed(os.urandom(32), prefix))


def token(kind, subject, issuer, **claims):
    def encode(part):
        return base64.urlsafe_b64encode(part).rstrip(b"=")

    body = {"iss": issuer.public_key.decode(), "sub": subject.public_key.decode(), "nats": {"type": kind, "version": 2, **claims}}
    signed = b".".join(encode(json.dumps(part).encode()) for part in ({"typ": "JWT", "alg": "ed25519-nkey"}, body))
    return (signed + b"." + encode(issuer.sign(signed))).decode()


def operator_and_user():
    """The server's configuration, and the user's credentials file."""
    operator, user = new_key(nkeys.PREFIX_BYTE_OPERATOR), new_key(nkeys.PREFIX_BYTE_USER)
    system, account = new_key(nkeys.PREFIX_BYTE_ACCOUNT), new_key(nkeys.PREFIX_BYTE_ACCOUNT)
    unlimited = dict.fromkeys(["subs", "data", "payload"], -1)
    accounts = {
        system.public_key.decode(): token("account", system, operator),
        account.public_key.decode(): token("account", account, operator, limits=unlimited | {"conn": -1}),
    }
    config = {"operator": token("operator", operator, operator), "system_account": system.public_key.decode()}
    parts = {"NATS USER JWT": token("user", user, account, **unlimited), "USER NKEY SEED": user.seed.decode()}
    return (
        json.dumps(config | {"resolver": "MEMORY", "resolver_preload": accounts}),
        "".join(f"-----BEGIN {name}-----\n{value}\n------END {name}------\n\n" for name, value in parts.items()),
    )
