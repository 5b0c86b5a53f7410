"""The real server, for tests."""

import contextlib
import json
import socket
import subprocess
import threading
import time
from pathlib import Path

ROOT = Path(__file__).parents[3]


class Service:
    def __init__(self, binary, directory, config=None, *flags, listen="127.0.0.1:0", http="127.0.0.1:0"):
        self.binary = binary
        command = [binary, "serve", "--data", directory, "--listen", listen, "--http", http, "--log-format", "json", *flags]
        self.process = subprocess.Popen(
            command + (["-c", config] if config else []), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        )
        log = []
        for line in self.process.stderr:
            log.append(line)
            if '"msg":"ready"' in line:
                self.nats, self.http = json.loads(line)["nats"], json.loads(line)["http"]
                threading.Thread(target=self.process.stderr.read, daemon=True).start()
                return
        raise RuntimeError("".join(log))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def command(self, *arguments):
        done = subprocess.run([self.binary, *arguments, "--nats", self.nats], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def entries(self, tenant):
        entries = map(json.loads, self.command("audit", "--json", "--tenant", tenant).splitlines())
        return [entry for entry in entries if entry["type"] == "io.hookrail.record.v1"]

    def records(self, tenant):
        return [entry["data"] for entry in self.entries(tenant)]

    def approve(self, approval_id):
        self.command("approvals", "approve", approval_id)

    def pending_approval(self, tenant):
        (approval_id,) = {record["interrupt"]["id"] for record in self.records(tenant) if "interrupt" in record}
        return approval_id


@contextlib.contextmanager
def stock_server(config):
    """The address of a nats-server with no worker."""
    program = config.with_name("nats-server")
    subprocess.run(["go", "build", "-o", program, "github.com/nats-io/nats-server/v2"], cwd=ROOT, check=True)
    with subprocess.Popen([program, "-a", "127.0.0.1", "-p", "-1", "-c", config], stderr=subprocess.PIPE, text=True) as process:
        try:
            yield next(line.split()[-1] for line in process.stderr if "Listening for client connections" in line)
        finally:
            process.kill()


@contextlib.contextmanager
def dead_address():
    """An address of ours that refuses connections."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unused.getsockname()[1]}"


def eventually(check):
    deadline = time.monotonic() + 20
    while not (value := check()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value
