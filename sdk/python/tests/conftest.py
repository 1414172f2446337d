"""Each test has a home, a project and a ledger of its own, and the real binary."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

import purser
from purser import _link

ROOT = Path(__file__).parents[3]
CACHE = ROOT / os.environ.get("PURSER_TEST_CACHE", ".cache")
START_ENV = dict(os.environ)

POLICY = """
extends: default
deny:
  - {id: no-secret, pattern: forbidden, reason: that word is not allowed}
ask:
  - {id: careful, pattern: risky, reason: it needs a second look}
"""


def until(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


class Books:
    """The ledger, as the command line shows it."""

    def run(self, *args):
        done = subprocess.run(["purser", *args], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def json(self, *args):
        return json.loads(self.run(*args, "--json"))

    def session(self):
        [only] = self.json("sessions")
        return only

    def capsules(self, *kinds, session="last"):
        found = self.json("show", session)
        return [c for c in found if c["context"]["environment"]["purser"]["kind"] in kinds]

    def calls(self, session="last"):
        """Each call's tool, arguments, last status and result."""
        assert not self.capsules("mismatch", session=session)
        calls = {}
        for c in self.capsules("call", "result", session=session):
            [told] = c["execution"]["tool_calls"]
            key = c["context"]["environment"]["purser"]["call_id"]
            begun = calls.get(key, (told["tool"], told["arguments"]))[:2]
            calls[key] = (*begun, c["outcome"]["status"], told["result"])
        return list(calls.values())

    def statuses(self, session="last"):
        return [call[2] for call in self.calls(session)]

    def actions(self):
        return [json.loads(line) for line in self.run("export", "--format", "aac").splitlines()]


@pytest.fixture(scope="session")
def binary(tmp_path_factory):
    if named := START_ENV.get("PURSER_TEST_BINARY"):
        return Path(named)
    path = tmp_path_factory.mktemp("bin") / "purser"
    subprocess.run(["go", "build", "-o", path, "./cmd/purser"], cwd=ROOT, env=START_ENV, check=True)
    return path


@pytest.fixture(autouse=True)
def books(binary, tmp_path, monkeypatch):
    for name in list(os.environ):
        if not name.startswith("PYTEST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", os.pathsep.join([str(binary.parent), "/usr/bin", "/bin"]))
    monkeypatch.setenv("PYTHONPATH", str(Path(purser.__file__).parents[1]))
    (tmp_path / ".purser").mkdir(mode=0o700)
    (tmp_path / ".purser/policy.yaml").write_text(POLICY)
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    yield Books()
    purser.shutdown()
    _link.close_all()
    _link._links.clear()


@pytest.fixture
def tracer(books):
    with purser.Tracer(agent="bot") as made:
        yield made


class Server:
    """`purser serve`, as one that others run."""

    def __init__(self, folder):
        self.url, self.process = f"unix:{folder}/socket", None

    def start(self):
        command = ["purser", "serve", "--listen", self.url, "--no-link", "--log", "error"]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE)
        with self.process.stdout:
            assert self.process.stdout.readline()

    def stop(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def server(books):
    with tempfile.TemporaryDirectory() as folder:  # a test's own folder is too long for a socket
        made = Server(folder)
        made.token = books.run("token", "create", "ada").strip()
        made.tracer = lambda **more: purser.Tracer("bot", server=made.url, token=made.token, **more)
        made.start()
        yield made
        made.stop()


def python(code, **options):
    """Start a program, in a process group of its own."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(
        [sys.executable, "-uc", code], text=True, start_new_session=True, **pipes, **options
    )


@pytest.fixture(scope="session")
def built_site(tmp_path_factory):
    from harnesses import Site

    made = Site(tmp_path_factory.mktemp("site"))
    yield made
    made.close()


@pytest.fixture
def site(built_site, books, monkeypatch):
    """For tests of harnesses: the SDK is installed, and the project holds the test agents."""
    from harnesses import APPS, QUIET

    monkeypatch.setenv("PYTHONPATH", str(built_site.packages))
    monkeypatch.setenv("PURSER_PYTHON", sys.executable)
    for name, value in QUIET.items():
        monkeypatch.setenv(name, value)
    shutil.copytree(APPS, ".", dirs_exist_ok=True)
    return built_site
