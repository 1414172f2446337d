"""purser.harness, under the real runtime."""

import asyncio
import os
import re
import signal
import socket
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

import pytest
from conftest import CACHE, ROOT
from harnesses import Turn, build_wheel, calling, effects, scripted, use

from purser import PurserError
from purser.harness import AdapterRegistry, run_conformance

pytestmark = pytest.mark.usefixtures("site")


def run(prompt, harness="loops:loop", *more, **options):
    flags = ["--harness", harness, "--entry", "none:none", "--tools", "file_read", "--no-sandbox"]
    return Turn(*flags, *more, prompt, **options)


def test_no_output_can_break_the_protocol():
    assert run("noisy").answer == "stdin had '', and ?"


def test_a_step_reads_what_it_has_yielded():
    turn = run("reading")
    assert turn.answer == "not_found"
    assert turn.payloads("artifact")[0]["size_bytes"] == 2


def test_own_functions_are_gated_and_run_once():
    turn = run("own")
    assert (turn.answer, turn.holds) == ("done", 1)
    assert effects() == ["created", "plain", "resumed", "risky"]
    results = turn.results
    assert results["async"] == results["awaitable"] == (None, '{"n":1}')
    assert results["failed"] == ("unknown", "no")
    assert results["exit"] == ("unknown", "RuntimeError: it raised SystemExit(3)")
    assert results["forbidden"][0] == "permission_denied"
    assert results["huge"][0] is None and len(results["huge"][1]) < 201_000


def test_an_interrupt_is_a_cancelled_error_also_at_a_yield(books):
    def each(turn, event):
        if event["type"] == "assistant.thinking" and len(turn.payloads(event["type"])) == 1:
            turn.process.send_signal(signal.SIGINT)

    run("endless", each=each, status=1)
    assert effects() == ["created", "cancelled", "interrupted"]


def test_retry():
    assert run("flaky").answer == "at last"


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        ("raising", "KeyError: 'key'"),
        ("untyped", "step() yielded a dict, not an Event"),
        ("oversized", "the limit is 16 MiB"),
    ],
)
def test_a_fault_ends_the_turn_with_its_cause(prompt, message):
    [error] = run(prompt, status=1).payloads("error")
    assert message in error["message"] and "Traceback" in error["trace"]


def test_discovery(books, tmp_path, monkeypatch):
    packages = {
        "one": "instance = loops:loop\nfactory = loops:Loop\ntwice = loops:loop\nwrong = os:sep",
        "two": "twice = loops:Loop\nbroken = absent:create\nleaves = sys:exit",
    }
    for name, points in packages.items():
        Path(f"{name}-1.dist-info").mkdir()
        Path(f"{name}-1.dist-info/METADATA").write_text(f"Name: {name}\nVersion: 1\n")
        Path(f"{name}-1.dist-info/entry_points.txt").write_text(f"[purser.adapters]\n{points}\n")
    monkeypatch.syspath_prepend(os.getcwd())
    monkeypatch.setenv("PYTHONPATH", os.getcwd(), prepend=os.pathsep)

    registry = AdapterRegistry()
    registry.discover()
    assert registry.names() == ["factory", "instance"]
    assert registry.get("factory").version == "1.2.3"
    assert registry.errors == {
        "broken": "ModuleNotFoundError: No module named 'absent'",
        "leaves": "SystemExit",
        "twice": "the name twice is taken by loops:Loop and loops:loop; "
        "uninstall one, or name its source",
        "wrong": "os:sep is no harness: it has no name, version, compatibility, step",
    }
    listed = books.run("harness", "list")
    for shown in ("1.2.3", "No module named 'absent'", "langgraph", "./sdk/python[crewai]"):
        assert shown in listed
    refusal = run("noisy", "twice", status=2).stderr
    assert "is taken by" in refusal and "Traceback" not in refusal


def test_the_example_package_installs_and_passes_the_suite(site, tmp_path, monkeypatch):
    wheels = [site.wheel, build_wheel(ROOT / "examples/harness", tmp_path)]
    install = ["pip", "install", "--offline", "--no-deps", "-p", sys.executable, "--target", "lib"]
    subprocess.run([CACHE / "uv/bin/uv", *install, *wheels], check=True)
    monkeypatch.setenv("PYTHONPATH", os.path.abspath("lib"))
    monkeypatch.syspath_prepend(os.path.abspath("lib"))
    steps = [calling(use("a", "file_read", path="effects.py")), {"say": "Read."}]
    with scripted({"Begin.": steps}):
        turn = run("Begin.", "tiny", "--model", "scripted")
    assert turn.answer == "Read." and "Write a note" in turn.results["a"][1]

    from tiny_harness import Tiny

    report = asyncio.run(run_conformance(Tiny()))
    assert report.passed and report.summary().endswith("10 of 10 scenarios passed"), (
        report.summary()
    )


def test_run_conformance_reports_failures_and_what_cannot_run(monkeypatch):
    monkeypatch.syspath_prepend(os.getcwd())
    from loops import Loop

    loop = Loop()
    loop.unsupported = {"streaming": "it has no model"}  # an instance keeps its state
    report = asyncio.run(run_conformance(loop, only=["tool_use", "streaming"]))
    assert (report.passed, report.unsupported) == (False, ["streaming"])
    assert re.match(r"failed +tool_use +expected.*AttributeError", report.summary())

    loop.client = threading.Lock()
    with pytest.raises(PurserError, match="cannot be pickled"):
        asyncio.run(run_conformance(loop))
    with pytest.raises(PurserError, match=r"the suite could not run.*absent"):
        asyncio.run(run_conformance("absent"))


def test_the_first_harness_in_the_docs_runs_on_the_oldest_python():
    page = (ROOT / "docs/writing-a-harness.md").read_text()
    Path("shout.py").write_text(re.search(r"```python\n(.*?)```", page, re.S)[1])
    oldest = CACHE / "python3.10/bin/python"
    python = oldest if oldest.exists() else sys.executable
    assert run("hello", "shout:Shout", "--python", python).answer == "HELLO"


@pytest.fixture
def guide():
    """Wake's guide for the authors of adapters, with our imports."""
    for path in ROOT.parent.glob("shared/seeds/003_*.txt"):
        return re.sub(r"from wake\.(adapters|types) ", "from purser.harness ", path.read_text())
    pytest.skip("Wake's guide is not in ../shared")


def between(text, start, end):
    return text[(at := text.index(start)) : text.index(end, at)]


def test_wakes_echo_adapter(guide):
    Path("echoes.py").write_text(between(guide, "# src/wake_adapter_echo/", "# pyproject.toml"))
    assert run("hello", "echoes:create").answer == "echo: hello"


AROUND = """
from datetime import UTC, datetime
from types import SimpleNamespace as Chunk
from ulid import ULID
from purser.harness import Event, TextBlock

class Adapter:
    name, version, compatibility = "pattern", "0.1.0", "wake-harness-adapter@^0.1"
    client = chat = property(lambda self: self)

    async def create(self, model, system, messages):
        return Chunk(text=f"{model} {system} {messages}")

    async def stream(self, _):
        given = {"path": "effects.py"}
        yield Chunk(kind="tool_call", id="a", tool_name="file_read", tool_input=given)
        yield Chunk(kind="text_delta", text="so")
        yield Chunk(kind="stop", full_text="so")

    _keep = lambda self, e: e.type == "user.message"
    _to_provider_format = lambda self, e: e.payload["content"][0]["text"]
    _delta_event = lambda self, ctx, text: Event(
        type="assistant.delta", payload={"index": 0, "delta": {"text": text}})
    _message_event = lambda self, ctx, text: Event(type="assistant.message", payload={
        "content": [TextBlock(text=text)], "stop_reason": "end_turn"})
    _tool_use_event = lambda self, ctx, c: Event(
        type="tool_use", payload={"tool_use_id": c.id, "name": c.tool_name, "input": c.tool_input})
    _tool_result_event = lambda self, ctx, id, result: Event(type="tool_result", payload={
        "tool_use_id": id, "content": [b.model_dump() for b in result.content],
        "is_error": result.is_error})

"""


def test_wakes_patterns(guide):
    turns = []
    for number, end in enumerate(["Pattern 2", "Pattern 3", "What you may emit"], 1):
        step = between(between(guide, f"Pattern {number}", end) + "\0", "async def", "\0")
        Path(f"pattern{number}.py").write_text(AROUND + textwrap.indent(step, "    "))
        turns.append(run("hi", f"pattern{number}:Adapter", "--model", "m", "--system", "s"))
    assert [turn.answer for turn in turns[:2]] == ["m s ['hi']", "so"]
    assert len(turns[2].payloads("tool_use")) == 1 and "Write a note" in turns[2].results["a"][1]


BLOCKING = """
import time
class Stuck:
    name, version, compatibility = "stuck", "1", "purser-harness@^0.1"
    async def step(self, ctx, events, tools):
        yield
    async def check(self, agent):
        print("stuck", flush=True)
        time.sleep(600)
"""


@pytest.mark.parametrize("blocked", [False, True])
@pytest.mark.parametrize("channel", ["pipe", "socket"])  # a socket is read as on other systems
def test_a_harness_ends_with_its_runtime(channel, blocked, tmp_path):
    (tmp_path / "stuck.py").write_text(BLOCKING)
    theirs, ours = os.pipe() if channel == "pipe" else (s.detach() for s in socket.socketpair())
    command = [sys.executable, "-m", "purser.harness", "serve", "stuck:Stuck"]
    env = {"PYTHONPATH": str(ROOT / "sdk/python/src")}
    pipes = {"stdin": theirs, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, env=env, **pipes) as child:
        try:
            os.close(theirs)
            os.write(ours, b'{"id":1,"method":"initialize",')
            os.write(ours, b'"params":{}}\n')
            assert b'"name":"stuck"' in child.stdout.readline() + child.stdout.readline()
            if blocked:
                os.write(ours, b'{"id":2,"method":"check","params":{"agent":{"name":"a"}}}\n')
                assert child.stderr.readline() == b"stuck\n"
            os.close(ours)
            assert child.wait(60) == 0
        finally:
            child.kill()
