"""Time gated calls from Python, each decided and then completed, without start-up.

usage: gated_call.py purser|ack-on-fsync|ack-on-write|as-adapters FOLDER COUNT
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

COMMANDS = [
    "ls -la src",
    "git status --short",
    "go test ./...",
    "cat README.md",
    "git diff | wc -l",
]
OUTPUT = "a line of the command's output\n" * 8
WARM_UP = 50


def timed(call: Callable[[int, dict[str, str]], None], count: int) -> float:
    for n in range(-WARM_UP, count):
        if n == 0:
            start = time.perf_counter()
        call(n, {"command": COMMANDS[n % len(COMMANDS)]})
    return time.perf_counter() - start


def ours(count: int) -> float:
    from purser import Tracer

    with Tracer(agent="bench") as tracer:

        def call(n: int, args: dict[str, str]) -> None:
            with tracer.tool("Bash", args) as running:
                running.result(OUTPUT)

        return timed(call, count)


def theirs(how: str, folder: Path, count: int) -> float:
    """Its signer has no witness and exports nothing unless its settings ask for that."""
    from tracekit.sdk.client import Client, result_field

    durability = "ack-on-fsync" if how == "as-adapters" else how
    with tempfile.TemporaryDirectory() as short:
        socket = Path(short, "socket")
        (folder / "signer.yaml").write_text(
            f"data_dir: data\nsocket: {socket}\ndurability: {durability}\n"
            "limits: {events_per_s: 1000000, burst: 1000000}\n"
        )
        command = ["-m", "tracekit", "signer", "serve", "--config", str(folder / "signer.yaml")]
        with subprocess.Popen([sys.executable, *command], stdout=sys.stderr) as signer:
            try:
                while not socket.exists():
                    assert signer.poll() is None, "the signer did not start"
                    time.sleep(0.05)
                with Client(str(socket)).run(agent="bench") as run:

                    def call(n: int, args: dict[str, str]) -> None:
                        decision = run.decide(f"call{n}", "Bash", args)
                        assert decision["decision"] == "allow" and "unavailable" not in decision
                        if how == "as-adapters":
                            assert run.approval_consume(f"call{n}", "Bash", args)["ok"]
                        result = result_field(decision.get("send_result"), OUTPUT)
                        assert run.complete(f"call{n}", "ok", result=result)

                    return timed(call, count)
            finally:
                signer.terminate()


if __name__ == "__main__":
    who, folder, count = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
    seconds = ours(count) if who == "purser" else theirs(who, folder, count)
    print(json.dumps({"Capsules": count, "Seconds": seconds}))
