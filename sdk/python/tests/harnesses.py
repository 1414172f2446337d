"""Runs harnesses through the real binary, from the wheel that users install."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from io import StringIO
from pathlib import Path
from zipfile import ZipFile

import pytest
from conftest import CACHE, ROOT, START_ENV, until
from scripted_model import ScriptedModel

APPS = Path(__file__).with_name("apps")

FRAMEWORKS = {  # each one's module in apps/, and what it imports
    "langgraph": ("graphs", "langchain.agents langchain_openai langchain_anthropic"),
    "pydantic-ai": ("agents", "pydantic_ai.models.openai pydantic_ai.models.anthropic"),
    "crewai": ("crews", "crewai.llms.providers.openai.completion anthropic"),
}
QUIET = {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "LANGSMITH_TRACING": "false",
    "OTEL_SDK_DISABLED": "true",
}


def build_wheel(package, folder):
    command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(command, cwd=package, check=True, capture_output=True)
    [wheel] = folder.glob("*.whl")
    return wheel


def python_for(framework):
    if framework != "crewai":
        return sys.executable
    if not (python := CACHE / "crewai/bin/python").exists():
        assert not START_ENV.get("CI"), "CrewAI is missing: run ./scripts/setup"
        pytest.skip("CrewAI is missing: run ./scripts/setup")
    return str(python)


class Site:
    """The SDK as it is installed, and a warm Python for each framework."""

    def __init__(self, folder):
        self.folder, self.packages, self._warm = folder, folder / "packages", {}
        self.wheel = build_wheel(ROOT / "sdk/python", folder)
        ZipFile(self.wheel).extractall(self.packages)
        self._sockets = tempfile.mkdtemp()  # a test's own folder is too long for one

    def warm(self, framework):
        script, address = self.folder / f"python-{framework}", Path(self._sockets, framework)
        if framework not in self._warm:
            python, warm = python_for(framework), [str(APPS / "warm.py"), str(address)]
            modules = [*FRAMEWORKS[framework][1].split(), "openai.resources"]
            env = QUIET | {"HOME": str(self.folder)}
            self._warm[framework] = subprocess.Popen([python, *warm, "listen", *modules], env=env)
            script.write_text(f'#!/bin/sh\nexec {shlex.join([python, "-IS", *warm])} "$@"\n')
            script.chmod(0o755)
            until(address.exists)
        return str(script)

    def close(self):
        for process in self._warm.values():
            process.kill()
            process.wait()
        shutil.rmtree(self._sockets)


def use(id, tool, **input):
    return {"id": id, "tool": tool, "input": input}


def calling(*calls, **more):
    return {"calls": list(calls), **more}


@contextmanager
def scripted(turns):
    """Play the steps of each prompt. The model refuses a malformed conversation."""
    scenario = {"turns": [{"prompt": prompt, "steps": steps} for prompt, steps in turns.items()]}
    model = ScriptedModel(scenario, log=StringIO())
    model.strict, model.url = True, f"http://127.0.0.1:{model.server_port}"
    model.requests = lambda: [
        json.loads(row)["request"] for row in model.log.getvalue().splitlines()
    ]
    os.environ.update(OPENAI_BASE_URL=f"{model.url}/v1", ANTHROPIC_BASE_URL=model.url)
    os.environ.update(OPENAI_API_KEY="none", ANTHROPIC_API_KEY="none")
    threading.Thread(target=model.serve_forever, args=[0.02]).start()
    try:
        yield model
    finally:
        model.shutdown()
        model.server_close()


class Turn:
    """`purser run --json`. A held call is approved, and `each` sees every event as it comes."""

    def __init__(self, *args, each=None, status=0):
        self.events, self.holds = [], 0
        command = ["purser", "run", "--json", *map(str, args)]
        with (
            tempfile.TemporaryFile("w+") as errors,
            subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=-1, stderr=errors, text=True
            ) as self.process,
        ):
            watchdog = threading.Timer(240, self.process.kill)
            watchdog.daemon = True
            watchdog.start()
            for line in self.process.stdout:
                self.events.append(event := json.loads(line))
                if each:
                    each(self, event)
                for hold in event["payload"].get("holds", ()):
                    self.holds += 1
                    subprocess.run(["purser", "approve", hold], check=True, capture_output=True)
            self.process.wait()
            watchdog.cancel()
            errors.seek(0)
            self.stderr = errors.read()
        problems = [f"{e['message']}\n{e.get('trace')}" for e in self.payloads("error")]
        assert self.process.returncode == status, "\n".join([self.stderr, *problems])

    def payloads(self, type):
        return [event["payload"] for event in self.events if event["type"] == type]

    @property
    def results(self):
        found = self.payloads("tool_result")
        return {r["tool_use_id"]: (r.get("error_code"), text_of(r)) for r in found}

    @property
    def answer(self):
        *others, last = self.payloads("assistant.message")
        assert last["stop_reason"] == "end_turn"
        assert not [other for other in others if other["stop_reason"] == "end_turn"]
        return text_of(last)


def text_of(payload):
    return "".join(block.get("text", "") for block in payload["content"])


def effects():
    return Path("effects").read_text().splitlines() if Path("effects").exists() else []
