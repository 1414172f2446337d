"""What purser starts: `python -m purser.harness list`, or `serve NAME`."""

import os
import sys

from purser._json import encode
from purser.harness._registry import find_all
from purser.harness._serve import info, serve
from purser.harness._wire import take_stdio


def main(args: list[str]) -> None:
    match args:
        case ["serve", name]:
            reading, writing = take_stdio()
            writing.write(b"\n")  # ends whatever was printed as Python started
            if os.getcwd() not in sys.path:  # where an entry is looked for, even under -P
                sys.path.insert(0, os.getcwd())
            serve(name, reading, writing)
        case ["list"]:
            _, writing = take_stdio()
            rows = [
                {"name": found.name, "source": found.source}
                | (info(found.adapter) if found.adapter else {"error": found.error})
                for found in find_all()
            ]
            writing.write(encode(rows) + b"\n")
            writing.close()
            os._exit(0)  # a package may have started threads
        case _:
            print("usage: python -m purser.harness list | serve NAME", file=sys.stderr)
            sys.exit(2)


main(sys.argv[1:])
