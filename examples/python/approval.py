"""A held call waits for you, while the event loop goes on. Answer it in another terminal."""

import asyncio

from purser import Tracer


async def bash(tracer: Tracer, command: str) -> None:
    try:
        async with tracer.tool("Bash", {"command": command}) as call:
            print("pretending to run:", command, flush=True)
            call.result("ok")
    except PermissionError as refusal:
        print(refusal)


async def main() -> None:
    async with Tracer(agent="releaser", approval_timeout=120) as tracer:
        with tracer.subagent("checker", "See that the tree is clean") as checker:
            await bash(checker, "git status")
            checker.done("It is clean.")
        await asyncio.gather(bash(tracer, "npm publish"), bash(tracer, "npm test"))


asyncio.run(main())
