"""Time capsule-emit and agent-action-capsule, without their start-up.

usage: action.py seal DIR COUNT | action.py plain|signed FILE
"""

import json
import sys
import time
from pathlib import Path

import agent_action_capsule
import capsule_emit


def seal(folder: Path, first: int, count: int) -> None:
    for n in range(first, first + count):
        capsule_emit.seal(
            {"po_id": n, "vendor": "Frobozz", "total": "1240.19"},
            action="write_order",
            operator="acme",
            developer="po-agent@v1",
            effect={"type": "write_order", "status": "dispatched"},
            ledger=str(folder / "ledger"),
            witness=False,
        )


def main(task: str, path: Path) -> None:
    if task == "seal":
        seal(path, 0, 1)  # which makes the key and the ledger
        start, count = time.perf_counter(), int(sys.argv[3])
        seal(path, 1, count)
        seconds = time.perf_counter() - start
        assert len(capsule_emit.read_ledger(path / "ledger")) == count + 1
    else:
        verify = (
            capsule_emit.verify_store_signed
            if task == "signed"
            else agent_action_capsule.verify_store
        )
        start = time.perf_counter()
        results = verify([json.loads(line) for line in path.read_bytes().splitlines()])
        seconds, count = time.perf_counter() - start, len(results)
        assert all(result.ok for result in results)
    print(json.dumps({"Capsules": count, "Seconds": seconds}))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
