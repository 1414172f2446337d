import io
import os
import re
import runpy
import subprocess
import sys
from contextlib import redirect_stdout

import pytest
from conftest import CACHE, ROOT, START_ENV

EXAMPLES = ROOT / "examples/python"

PRINTS = {
    "actions.py": r"purser action trail [0-9a-f]{64}",
    "graph.py": r"ran ls\nraised: .*fs.wipe.*\ntold .*fs.wipe.*\ninterrupted.*\nran npm publish",
    "mcp_client.py": r".*created: Flaky test.*\n.*mcp.destroy.*",
    "model_calls.py": r"Paris\.",
    "transaction.py": r"mined in block 1\n.*over 1 ether.*",
}


def test_every_example_is_run():
    assert {path.name for path in EXAMPLES.glob("*.py")} == {*PRINTS, "approval.py", "first.py"}


@pytest.mark.parametrize("name", PRINTS)
def test_example(name, books):
    with redirect_stdout(
        io.StringIO()
    ) as printed:  # in this process, which has the libraries loaded
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
    assert re.fullmatch(PRINTS[name], printed.getvalue().strip())
    assert books.json("sessions") and books.json("verify")["valid"]


def test_the_approval_example(books):
    command = [sys.executable, EXAMPLES / "approval.py"]
    with subprocess.Popen(command, stdout=-1, stderr=-1, text=True) as program:
        hold = re.search(r"`purser approve (\w+)`", program.stderr.readline())[1]
        ran = [program.stdout.readline() for _ in range(2)]
        books.run("approve", hold)
        ran.append(program.stdout.readline())
    assert [line.split(": ")[1] for line in ran] == ["git status\n", "npm test\n", "npm publish\n"]
    assert program.returncode == 0


def test_the_wheel_runs_the_first_example_in_a_new_environment(books, tmp_path, monkeypatch):
    def run(*command, **options):
        return subprocess.run(command, check=True, stdout=-1, text=True, **options).stdout

    monkeypatch.delenv("PYTHONPATH")
    oldest = CACHE / "python3.10/bin/python"
    assert oldest.exists() or not START_ENV.get("CI"), "no Python 3.10: run ./scripts/setup"
    run(
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "-t",
        "wheel",
        "-d",
        tmp_path,
        cwd=ROOT / "sdk/python",
    )
    uv, python = CACHE / "uv/bin/uv", tmp_path / "env/bin/python"
    run(
        uv,
        "venv",
        "--offline",
        "-p",
        oldest if oldest.exists() else sys.executable,
        tmp_path / "env",
    )
    run(uv, "pip", "install", "--offline", "--no-index", "-p", python, *tmp_path.glob("*.whl"))

    source = (EXAMPLES / "first.py").read_text()
    said = run(python, "-W", "error", "-c", source)
    assert said.startswith("hello\npurser denied this call (gate.tamper)")
    assert books.statuses() == ["success", "blocked"]
    assert list(tmp_path.glob("env/lib/*/site-packages/purser/py.typed"))
    for page in ("docs/python.md", "sdk/python/README.md"):
        assert source.split(os.linesep, 2)[2] in (ROOT / page).read_text()
