import os
import subprocess
import uuid

import pytest
from service import ROOT, Service

from hookrail_agents import Hookrail

pytest.register_assert_rewrite("scenarios")


@pytest.fixture(scope="session")
def binary(tmp_path_factory):
    if path := os.environ.get("HOOKRAIL_TEST_BINARY"):
        return path
    path = tmp_path_factory.mktemp("bin") / "hookrail"
    subprocess.run(["go", "build", "-o", path, "./cmd/hookrail"], cwd=ROOT, check=True)
    return path


@pytest.fixture(scope="session")
def service(binary, tmp_path_factory):
    """The server that the shared scenarios run against."""
    with Service(binary, tmp_path_factory.mktemp("data"), ROOT / "integration/scenarios/hookrail.yaml") as service:
        yield service


@pytest.fixture
def tenant():
    return f"t{uuid.uuid4().hex}"


@pytest.fixture(params=["nats", "http"])
def transport(request):
    return request.param


@pytest.fixture
def hooks(service, tenant):
    with Hookrail(service.nats, tenant=tenant, agent="bot") as hooks:
        yield hooks
