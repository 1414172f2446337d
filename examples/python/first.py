"""Gate and record a function. Afterwards, run `purser show last`."""

import subprocess

from purser import Tracer, traced

with Tracer(agent="my-agent") as tracer:

    @traced(tracer, name="Bash")
    def shell(command: str) -> str:
        return subprocess.check_output(command, shell=True, text=True)

    tracer.prompt("Say hello, then approve your own call")
    print(shell("echo hello"), end="")
    try:
        shell("purser approve abcd2345")
    except PermissionError as refusal:
        print(refusal)
    tracer.say("I said hello, and may not approve calls.")
