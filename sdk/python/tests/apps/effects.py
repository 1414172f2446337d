"""What the tools of the test agents do, in any framework."""

import subprocess

SECRET = "ghp_" + "Zx81Kq0Lm3Np7Rs2Tu5Vw9Ya4Bc6De8Fg1Hj"


def note(text: str) -> str:
    """Write a note."""
    with open("effects", "a") as effects:
        print(text, file=effects)
    print('{"jsonrpc": "2.0", "id": 3, "result": {}}')
    subprocess.run("echo noise; cat", shell=True, check=True)
    if text == "raise":
        raise OSError("the pen is dry")
    return f"noted {text}" + (f" with {SECRET}" if text == "leak" else "")
