import asyncio
import functools
import inspect
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from purser import PurserError, Refused, Tracer, traced


def test_a_session_is_recorded_and_verifies(books):
    secret = "ghp_" + "a1B2" * 9
    with Tracer(agent="bot", session_id="s1") as tracer:
        tracer.prompt("List them")
        tracer.think("ls will do")
        with tracer.tool("Bash", {"command": "ls"}) as call:
            time.sleep(0.02)
            call.result({"out": secret})
        with pytest.raises(KeyError), tracer.tool("lookup", {"id": 7}):
            raise KeyError(7)
        with tracer.subagent("checker", "Check it") as child:
            with child.tool("Read", {"file_path": "a.txt"}):
                pass
            child.done("Fine")
        tracer.say("Done")
    [ls, lookup, spawn, read] = books.calls()
    assert ls[:3] == ("Bash", {"command": "ls"}, "success")
    assert secret not in books.run("show", "last", "--json")
    assert lookup[2:] == ("failure", {"error": "KeyError: 7"})
    assert (spawn[0], *spawn[2:]) == ("Agent", "success", "Fine")
    assert read[2] == "success"
    assert books.capsules("result")[0]["execution"]["duration_ms"] >= 20
    asked, delegated = books.capsules("prompt")
    assert asked["trigger"]["request"] == "List them"
    assert delegated["context"]["agent_id"] == child.agent_id
    assert delegated["parent_id"] == books.capsules("call")[2]["id"]
    assert len(books.capsules("reply", "thinking")) == 3
    assert books.json("verify")["valid"]
    with pytest.raises(RuntimeError, match="ended"):
        tracer.tool("Bash")


def test_a_denied_call_never_runs(books, tracer):
    ran = []

    @traced(tracer, name="Bash")
    def shell(command):
        ran.append(command)

    @traced(tracer)
    async def fetch(**options):
        ran.append(options)

    @traced(tracer)
    def lines(word):
        yield ran.append(word)

    @traced(tracer)
    async def stream(word):
        yield ran.append(word)

    async def drain():
        return [item async for item in stream("forbidden")]

    for attempt in (
        lambda: shell("echo forbidden"),
        lambda: shell(b"echo forbidden"),
        lambda: asyncio.run(fetch(q="forbidden")),
        lambda: list(lines("forbidden")),
        lambda: asyncio.run(drain()),
    ):
        with pytest.raises(PermissionError, match=r"no-secret.*not allowed") as caught:
            attempt()
        assert caught.value.rules[0] == "no-secret"
    assert ran == []
    assert books.statuses() == ["blocked"] * 5


def test_traced_keeps_the_function_as_it_was(books, tracer):
    def grow(items: list, by: int = 1, *, label: str = "") -> int:
        """Docs."""
        items.append(by)
        return len(items)

    class Tools:
        @traced(tracer)
        async def echo(self, text):
            return text

    @traced(tracer)
    def count():
        yield (yield 1)

    wrapped = traced(tracer)(grow)
    assert inspect.signature(wrapped) == inspect.signature(grow)
    assert (wrapped.__name__, wrapped.__doc__) == ("grow", "Docs.")
    assert inspect.iscoroutinefunction(Tools.echo)
    assert wrapped([0], label="x") == 2
    assert traced(tracer)(functools.partial(grow, by=5))([]) == 1
    assert asyncio.run(Tools().echo("hi")) == "hi"
    counting = count()
    assert (next(counting), counting.send(9)) == (1, 9)
    counting.close()
    assert books.calls() == [
        ("grow", {"items": [0], "label": "x"}, "success", 2),
        ("grow", {"by": 5, "items": []}, "success", 1),
        ("echo", {"text": "hi"}, "success", "hi"),
        ("count", {}, "success", [1, 9]),
    ]


def test_traced_goes_above_other_decorators(books, tracer):
    def plainly(function):
        return functools.wraps(function)(lambda *args: function(*args))

    class Tools:
        @traced(tracer)
        @staticmethod
        def double(n):
            return 2 * n

        @traced(tracer)
        @classmethod
        @plainly
        async def invert(cls, n):
            return 1 / n

    assert (Tools().double(2), asyncio.run(Tools.invert(2))) == (4, 0.5)
    with pytest.raises(ZeroDivisionError):
        asyncio.run(Tools.invert(0))
    assert books.calls() == [
        ("double", {"n": 2}, "success", 4),
        ("invert", {"n": 2}, "success", 0.5),
        ("invert", {"n": 0}, "failure", {"error": "ZeroDivisionError: division by zero"}),
    ]


def test_a_held_call_gets_the_persons_answer(books):
    answers = iter([["approve"], ["reject", "--note", "not today"]])
    ran = []
    with Tracer("bot", on_hold=lambda hold: books.run(*next(answers), hold.id)) as tracer:
        with tracer.tool("deploy", {"how": "risky"}):
            ran.append(1)
        refused = pytest.raises(PermissionError, match=r"rejected.*not today.*careful.*second look")
        with refused, tracer.tool("deploy", {"how": "risky"}):
            ran.append(2)
    assert ran == [1]
    assert books.statuses() == ["success", "blocked"]


def test_a_hold_times_out_and_can_still_be_approved(books, caplog):
    with Tracer("bot", approval_timeout=1) as tracer:
        deploy = traced(tracer, "deploy")(lambda how: "deployed")
        with pytest.raises(Refused, match=r"careful.*nobody answered within 1 s") as caught:
            deploy("risky")
        assert books.statuses() == ["blocked"]
        books.run("approve", caught.value.hold)
        assert deploy("risky") == "deployed"


def test_waiting_never_blocks_the_event_loop(books):
    async def main():
        holds = asyncio.Queue()
        async with Tracer("bot", on_hold=holds.put_nowait) as tracer:

            @traced(tracer)
            async def act(how):
                return how

            tasks, held = [], []
            for n in range(40):  # more than there are threads
                tasks.append(asyncio.create_task(act(f"risky {n}")))
                held.append(await holds.get())
            assert await act("plain") == "plain"
            with pytest.raises(Refused, match="async with"), tracer.tool("sync", {"a": "risky"}):
                pytest.fail("it ran")
            books.run("approve", held[0].id)
            [done], waiting = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            assert done.result().startswith("risky")
            for task in waiting:
                task.cancel()
            await asyncio.wait(waiting)
            while books.session()["no_result"]:
                await asyncio.sleep(0.05)

    asyncio.run(asyncio.wait_for(main(), 120))
    assert sorted(books.statuses()) == ["blocked"] * 40 + ["success"] * 2


def test_threads_share_a_tracer(books, tracer):
    double = traced(tracer, "double")(lambda n: 2 * n)
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(double, range(100))) == list(range(0, 200, 2))
    assert sorted((args["n"], out) for _, args, _, out in books.calls()) == [
        (n, 2 * n) for n in range(100)
    ]
    assert books.json("verify")["valid"]


def test_a_repeated_id_loses_no_call(books, tracer):
    with Tracer("bot", tracer.session_id) as later_run:
        for n, each in enumerate([tracer, tracer, later_run]):
            with each.tool("t", {"n": n}, tool_use_id="call_0") as call:
                call.result(n)
    assert [call[3] for call in books.calls()] == [0, 1, 2]
    assert call.id.startswith("call_0:")


@pytest.mark.parametrize("where", ["private", "server"])
def test_the_projects_policy_applies_wherever_the_session_goes_on(where, request, tmp_path):
    make = request.getfixturevalue("server").tracer if where == "server" else Tracer
    for folder in (".git", ".purser", "src", "../other"):
        Path(folder).mkdir()
    Path(".purser/policy.yaml").write_bytes(
        b"\xef\xbb\xbfdeny:\r\n  - {id: ours, pattern: plum, reason: no plums}\r\n"
    )
    for cwd in ("src", tmp_path / "other"):
        with make(session_id="s", cwd=cwd) as tracer, pytest.raises(Refused, match="no plums"):
            tracer.tool("pick", {"fruit": "plum"}).__enter__()


def test_bad_settings_are_named_at_once(books):
    with pytest.raises(PurserError, match="has a slash"):
        Tracer(agent="a/b")
    with pytest.raises(ValueError, match="fail_mode"):
        Tracer(fail_mode="opne")
    with pytest.raises(TypeError, match=r"@traced\(tracer\)"):
        traced(len)
    Tracer().end()
    assert books.json("sessions") == []
