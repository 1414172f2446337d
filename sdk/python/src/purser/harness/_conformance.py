"""The binary's conformance suite, for a test in Python."""

import asyncio
import json
import os
import pickle
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from purser._child import _binary
from purser._errors import PurserError
from purser.harness._session import HarnessAdapter

_MODULE = "purser_adapter_under_test"


@dataclass
class ScenarioResult:
    name: str
    status: str  # passed, failed or unsupported
    message: str = ""
    duration_ms: int = 0

    @property
    def passed(self) -> bool:
        return self.status == "passed"


@dataclass
class ConformanceReport:
    results: list[ScenarioResult]

    @property
    def passed(self) -> bool:
        """None failed. Those that the harness does not support are in `unsupported`."""
        return bool(self.results) and all(result.status != "failed" for result in self.results)

    @property
    def unsupported(self) -> list[str]:
        return [result.name for result in self.results if result.status == "unsupported"]

    def summary(self) -> str:
        lines = [f"{r.status:<12}{r.name:<16}{r.message}".rstrip() for r in self.results]
        count = sum(result.passed for result in self.results)
        return "\n".join([*lines, f"{count} of {len(self.results)} scenarios passed"])


def _export(adapter: object, folder: str) -> str:
    """The suite kills its harness, which must therefore be made anew in other processes."""
    try:
        frozen = pickle.dumps(adapter)
    except Exception as error:
        raise PurserError(
            f"the adapter runs in a process of its own, and cannot be pickled: {error}. "
            "Pass its class, or a module's function that makes it"
        ) from error
    Path(folder, f"{_MODULE}.py").write_text(f"import pickle\nadapter = pickle.loads({frozen!r})\n")
    return f"{_MODULE}:adapter"


async def run_conformance(
    adapter: HarnessAdapter | Callable[[], HarnessAdapter] | str,
    *,
    entry: str | None = None,
    provider: str | None = None,
    only: Sequence[str] = (),
) -> ConformanceReport:
    """Run `purser harness test` on a harness, on what makes one, or on an installed one's name.

    The harness must ask the suite's scripted model, at `ctx.agent_config.model.base_url`.
    """
    with tempfile.TemporaryDirectory() as folder:
        name = adapter if isinstance(adapter, str) else _export(adapter, folder)
        options = {
            "python": sys.executable,
            "entry": entry,
            "provider": provider,
            "only": ",".join(only),
        }
        process = await asyncio.create_subprocess_exec(
            *(_binary(), "harness", "test", name, "--json"),
            *(f"--{option}={value}" for option, value in options.items() if value),
            env=os.environ | {"PYTHONPATH": os.pathsep.join([folder, *filter(None, sys.path)])},
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        try:
            output, errors = await process.communicate()
        finally:
            if process.returncode is None:
                process.terminate()
                await process.wait()
    if process.returncode not in (0, 1):
        raise PurserError(f"the suite could not run: {errors.decode(errors='replace').strip()}")
    return ConformanceReport(
        [
            ScenarioResult(s["name"], s["status"], s.get("message", ""), s.get("duration_ms", 0))
            for s in json.loads(output)["scenarios"]
        ]
    )
