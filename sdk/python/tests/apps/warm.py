"""Starts harnesses without the seconds that a framework takes to import.

`warm.py SOCKET listen MODULE...` imports the modules and waits. `warm.py SOCKET -m MODULE ARG...`
then acts as `python -m`, in a fork of it. So each turn still has a process that remembers nothing.
"""

import json
import os
import socket
import sys

address, verb, *words = sys.argv[1:]
link = socket.socket(socket.AF_UNIX)

if verb == "-m":
    link.connect(address)
    socket.send_fds(link, [json.dumps([os.getcwd(), dict(os.environ), words]).encode()], [0, 1, 2])
    os.close(1)
    sys.exit(link.recv(1) != b"0")

import gc  # noqa: E402
import runpy  # noqa: E402
import signal  # noqa: E402

link.bind(f"{address}~")
link.listen()
os.rename(f"{address}~", address)  # whoever sees it can connect
gc.disable()
for name in words:
    __import__(name)
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
while True:
    caller, _ = link.accept()
    request, descriptors, *_ = socket.recv_fds(caller, 1 << 20, 3)
    if os.fork() == 0:
        break
    for descriptor in [*descriptors, caller.detach()]:
        os.close(descriptor)

signal.signal(signal.SIGCHLD, signal.SIG_DFL)
for number, descriptor in enumerate(descriptors):
    os.dup2(descriptor, number)
    os.close(descriptor)
sys.stdout, sys.stderr = (open(n, "w", 1, closefd=False) for n in (1, 2))  # noqa: SIM115
folder, variables, sys.argv = json.loads(request)
os.chdir(folder)
os.environ.update(variables)
sys.path.insert(0, variables["PYTHONPATH"])
try:
    runpy.run_module(sys.argv[0], run_name="__main__")
    caller.send(b"0")
except BaseException:
    sys.excepthook(*sys.exc_info())
finally:
    os._exit(0)
