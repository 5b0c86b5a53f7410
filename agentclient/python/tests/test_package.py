"""The package as users get it."""

import dataclasses
import importlib
import inspect
import os
import pkgutil
import re
import shutil
import subprocess
import sys
import zipfile

import pytest
from service import ROOT

import hookrail_agents

PACKAGE = ROOT / "agentclient/python"


def run(*command, **options):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def first_example(page, service):
    code = re.search(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]
    assert "http://127.0.0.1:8080" in code
    return code.replace("http://127.0.0.1:8080", service.http)


@pytest.mark.timeout(600)  # It downloads its build tools.
def test_a_wheel_and_a_git_url_install_and_run_the_readmes_start(service, tmp_path):
    repository = tmp_path / "repository"
    shutil.copytree(PACKAGE, repository / "agentclient/python", ignore=shutil.ignore_patterns(".*", "__pycache__"))
    for command in ("init", "add .", "-c user.name=test -c user.email=test@example.org commit -m test"):
        run("git", *command.split(), cwd=repository)
    run("uv", "build", "--out-dir", tmp_path / "dist", repository / "agentclient/python")
    (wheel,) = tmp_path.glob("dist/*.whl")
    assert "hookrail_agents/py.typed" in zipfile.ZipFile(wheel).namelist()

    python, start = tmp_path / "env/bin/python", first_example("README.md", service)
    assert len([line for line in start.splitlines() if line]) <= 5
    run("uv", "venv", "--seed", "--python", sys.executable, tmp_path / "env")
    run("uv", "pip", "install", "--python", python, wheel)
    assert run(python, "-c", start, cwd=tmp_path) == "Bo: [REDACTED]\n"
    run("uv", "pip", "uninstall", "--python", python, "hookrail-agents")
    run(python, "-m", "pip", "install", "--no-deps", f"git+file://{repository}#subdirectory=agentclient/python")
    assert run(python, "-c", start, cwd=tmp_path) == "Bo: [REDACTED]\n"


@pytest.mark.parametrize("page", ["docs/python.md", "agentclient/python/README.md"])
def test_a_pages_first_example_runs(page, service, capsys):
    exec(first_example(page, service), {})
    assert capsys.readouterr().out == "Bo: [REDACTED]\n"


def parameters(function):
    signature = inspect.signature(function)
    bare = [
        p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else ...) for p in signature.parameters.values()
    ]
    return str(signature.replace(parameters=bare, return_annotation=signature.empty)).replace("Ellipsis", "...")


def describe(name, value):
    if not inspect.isclass(value):
        yield name + parameters(value)
        return
    yield name + (parameters(value.__init__) if inspect.isfunction(vars(value).get("__init__")) else "")
    members = {field.name: None for field in dataclasses.fields(value)} if dataclasses.is_dataclass(value) else {}
    for member, definition in {**members, **dict.fromkeys(vars(value).get("__annotations__", ())), **vars(value)}.items():
        if not member.startswith("_"):
            yield f"{name}.{member}{parameters(getattr(value, member)) if inspect.isroutine(definition) else ''}"


def test_the_public_names_are_those_in_the_stored_list():
    """Every public name is kept for ever. To add one, put its line in public-api.txt."""
    modules = [f"hookrail_agents.{m.name}" for m in pkgutil.iter_modules(hookrail_agents.__path__) if not m.name.startswith("_")]
    found = set()
    for module in map(importlib.import_module, ["hookrail_agents", *modules]):
        for name in module.__all__:
            found.update(describe(f"{module.__name__}.{name}", getattr(module, name)))
    assert sorted(found) == (PACKAGE / "public-api.txt").read_text().splitlines()
