"""The private server's life, and a server that is lost."""

import json
import os
import signal
import subprocess
from datetime import datetime, timedelta, timezone
from ipaddress import IPv4Address
from pathlib import Path

import pytest
from conftest import python, until
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from purser import PurserError, Refused, Tracer, seal, traced

IN_A_TOOL = """
import atexit, purser, select
atexit.register(lambda: print(tracer._link._endpoint.url == url))
with purser.Tracer("bot", "s") as tracer, tracer.tool("slow"):
    url = tracer._link._endpoint.url
    print(url)
    while not select.select([0], [], [], 0.1)[0]:  # a read misses a signal that comes just before
        pass
"""


def test_a_killed_program_leaves_its_call_pending_and_no_server(books):
    with python(IN_A_TOOL) as program:
        folder = Path(program.stdout.readline().removeprefix("unix:")).parent
        assert folder.stat().st_mode & 0o777 == 0o700
        program.kill()
        program.wait()
    until(lambda: not folder.exists())
    with Tracer("bot", "s") as tracer, tracer.tool("next"):
        pass
    assert books.statuses() == ["pending", "success"]


def test_ctrl_c_lets_the_last_call_be_sealed(books):
    with python(
        IN_A_TOOL, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as program:
        folder = Path(program.stdout.readline().removeprefix("unix:")).parent
        os.killpg(program.pid, signal.SIGINT)
        assert program.stdout.readline() == "True\n", "it took a new server"
    assert books.calls() == [("slow", {}, "failure", {"error": "KeyboardInterrupt"})]
    until(lambda: not folder.exists())


def test_forks_share_the_server(books):
    code = """
import multiprocessing, purser
tracer = purser.Tracer("bot")
@purser.traced(tracer)
def square(n): return n * n
square(0)
with multiprocessing.get_context("fork").Pool(3) as pool:
    print(sum(pool.map(square, range(30))))
"""
    with python(code) as program:
        assert program.communicate()[0] == "8555\n"
    assert books.statuses() == ["success"] * 31


def test_a_private_server_that_died_is_started_again(books, tracer):
    with tracer.tool("first"):
        process = tracer._link._child._process
        process.kill()
        process.wait()
        socket = Path(tracer._link._endpoint.url.removeprefix("unix:"))
    assert books.statuses() == ["success"]
    assert not socket.parent.exists()


def test_a_missing_binary_gets_the_install_command(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(PurserError, match=r"go install \./cmd/purser"):
        Tracer()


def test_a_broken_policy_is_named(tmp_path):
    (tmp_path / ".purser/policy.yaml").write_text("denny: []\n")
    with pytest.raises(PurserError, match=r"policy\.yaml.*denny"):
        Tracer()


def test_the_environment_or_the_settings_name_a_server(books, server, monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(tmp_path))
        patch.setenv("PURSER_SERVER", server.url)
        with pytest.raises(PurserError, match="PURSER_TOKEN"):
            Tracer()
        patch.setenv("PURSER_TOKEN", server.token[:-1] + "_")
        with pytest.raises(PurserError, match="401"):
            Tracer(fail_mode="open")
        patch.setenv("PURSER_TOKEN", server.token)
        Tracer("bot", "s").say("one")
    with monkeypatch.context() as patch:
        patch.setenv("PURSER_HOME", str(tmp_path / "client"))
        (tmp_path / "client").mkdir(mode=0o700)
        (tmp_path / "client/config.yaml").write_text(
            f"server: {server.url}\ntoken: {server.token}\n"
        )
        Tracer("bot", "s").say("two")
    senders = [c["context"]["environment"]["purser"]["sender"] for c in books.capsules("reply")]
    assert senders == ["ada", "ada"]


@pytest.mark.parametrize("url", ["localhost:1", "unix:socket", "http://127.0.0.1:x", "ftp://[::1]"])
def test_a_bad_address_is_refused(url):
    with pytest.raises(PurserError, match="not valid"):
        Tracer(server=url, token="t")


def test_calls_are_refused_while_the_server_is_lost(books, server):
    with server.tracer() as tracer:
        with tracer.tool("running") as call:
            server.stop()
            call.result("kept")
        with pytest.raises(Refused, match="does not answer"), tracer.tool("lost"):
            pytest.fail("it ran")
        server.start()
        with tracer.tool("back"):
            pass
    assert books.statuses() == ["success", "blocked", "success"]
    assert books.calls()[0][3] == "kept"
    assert books.session()["gaps"] == 0


def test_failing_open_seals_one_gap_when_the_server_returns(books, server):
    server.stop()
    with server.tracer(fail_mode="open") as tracer:
        act = traced(tracer, "act")(lambda word: word)
        tracer.prompt("Go on")
        assert [act("a"), act("b"), act("forbidden")] == ["a", "b", "forbidden"]
        server.start()
        until(lambda: any(s["gaps"] for s in books.json("sessions")))  # with no further call
        with pytest.raises(Refused):
            act("forbidden")
    [gap] = books.capsules("gap")
    assert gap["outcome"]["summary"] == "3 tool calls ran ungated and unrecorded"
    assert len(books.capsules("prompt")) == 1
    assert books.json("verify")["valid"]


def test_a_held_call_never_fails_open_and_outlives_the_server(books, server):
    def restart(hold):
        server.stop()
        server.start()
        books.run("approve", hold.id)

    with server.tracer(fail_mode="open", on_hold=restart) as tracer, tracer.tool("a", ["risky"]):
        pass
    lost = server.tracer(fail_mode="open", approval_timeout=1, on_hold=lambda _: server.stop())
    with pytest.raises(Refused, match="nobody answered"), lost.tool("a", ["risky"]):
        pytest.fail("it ran")


def test_what_never_reached_the_ledger_is_said_at_exit(server):
    server.stop()
    code = "import purser\nwith purser.Tracer(fail_mode='open').tool('a'): pass"
    env = {**os.environ, "PURSER_SERVER": server.url, "PURSER_TOKEN": server.token}
    with python(code, env=env) as program:
        assert "1 tool call ran ungated and unrecorded" in program.communicate()[1]
    assert program.returncode == 0


def test_a_revoked_token_does_not_fail_open(books, server):
    tracer = server.tracer(fail_mode="open")
    books.run("token", "revoke", server.token.split("_")[1])

    def refused():
        try:
            with tracer.tool("a"):
                return False
        except Refused as refusal:
            return "401" in str(refusal)

    until(refused)


def test_private_takes_no_address():
    command = ["purser", "serve", "--private", "--listen", "0"]
    assert subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).returncode == 2


def test_a_silent_server_is_waited_for_once(books, server, monkeypatch):
    monkeypatch.setattr("purser._http.TIMEOUT", 2)
    with server.tracer(fail_mode="open") as tracer:
        act = traced(tracer, "act")(lambda: None)
        server.process.send_signal(signal.SIGSTOP)
        os.waitpid(server.process.pid, os.WUNTRACED)
        for _ in range(1000):  # which would take half an hour if each waited
            act()
        server.process.send_signal(signal.SIGCONT)
        until(lambda: any(s["gaps"] for s in books.json("sessions")))
    assert books.capsules("gap")[0]["outcome"]["summary"].startswith("1000 tool calls")


def test_a_server_over_tls_must_be_trusted(books, monkeypatch):
    key = ec.generate_private_key(ec.SECP256R1())
    name, today = x509.Name.from_rfc4514_string("CN=localhost"), datetime.now(timezone.utc)
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), 1, today - timedelta(1), today + timedelta(1)
    )
    names = x509.SubjectAlternativeName([x509.IPAddress(IPv4Address("127.0.0.1"))])
    certificate = builder.add_extension(names, critical=False).sign(key, SHA256())
    Path("cert.pem").write_bytes(certificate.public_bytes(Encoding.PEM))
    Path("key.pem").write_bytes(
        key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    )
    command = "purser serve --json --listen 0 --tls-cert cert.pem --tls-key key.pem --log error"
    with subprocess.Popen(command.split(), stdout=subprocess.PIPE) as process:
        try:
            where = json.loads(process.stdout.readline())
            with pytest.raises(PurserError, match="certificate"):
                Tracer(server=where["url"], token=where["token"], fail_mode="open")
            monkeypatch.setenv("SSL_CERT_FILE", "cert.pem")
            with Tracer(server=where["url"] + "/", token=where["token"]) as tracer:
                # Its receipt is long enough to come in chunks.
                cited = [f"{n:064x}" for n in range(64)]
                assert len(seal({}, references=cited, tracer=tracer).capsule["references"]) == 64
                with tracer.tool("after"):
                    pass
        finally:
            process.terminate()
    assert books.statuses() == ["success"]
