"""Time qp-capsule on an even sample of a purser ledger's capsules.

usage: qp.py record|verify LEDGER DIR COUNT

Reading the sample and starting up are not timed. `verify` checks the chain that
`record` left in DIR.
"""

import asyncio
import json
import sqlite3
import sys
import time
from pathlib import Path

from qp_capsule.capsule import Capsule
from qp_capsule.chain import CapsuleChain
from qp_capsule.seal import Seal
from qp_capsule.storage import CapsuleStorage


def sample(ledger: Path, count: int) -> list[Capsule]:
    db = sqlite3.connect(f"{ledger.as_uri()}?mode=ro", uri=True)
    step = max(db.execute("SELECT count(*) FROM capsules").fetchone()[0] // count, 1)
    rows = db.execute("SELECT canonical FROM capsules WHERE leaf % ? = 0 LIMIT ?", (step, count))
    return [Capsule.from_dict(json.loads(text)) for (text,) in rows]


async def main(task: str, ledger: Path, folder: Path, count: int) -> None:
    capsules = sample(ledger, count)
    storage = CapsuleStorage(folder / "capsules.db")
    chain, seal = CapsuleChain(storage), Seal(folder / "key", enable_pq=False)
    await storage.count()  # opens the database
    seal.get_public_key()  # loads the key

    start = time.perf_counter()
    if task == "record":
        for capsule in capsules:
            await chain.seal_and_store(capsule, seal)
        seconds, done = time.perf_counter() - start, await storage.count()
    else:
        result = await chain.verify(seal=seal)
        seconds, done = time.perf_counter() - start, result.capsules_verified
    await storage.close()
    if done != len(capsules):
        sys.exit(f"qp-capsule did {done} of {len(capsules)} capsules")
    print(json.dumps({"capsules": done, "seconds": seconds}))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), int(sys.argv[4])))
