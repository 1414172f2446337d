"""What holds for all three frameworks. They are the real ones; the model is scripted."""

import json
import subprocess
from pathlib import Path

import pytest
from apps.effects import SECRET
from conftest import ROOT
from harnesses import FRAMEWORKS, Turn, calling, effects, python_for, scripted, text_of, use

pytestmark = pytest.mark.parametrize("framework", FRAMEWORKS)


@pytest.fixture
def run(site, framework):
    def run(entry, *args, **options):
        entry = entry if ":" in entry else f"{FRAMEWORKS[framework][0]}:{entry}"
        flags = ["--harness", framework, "--python", site.warm(framework), "--entry", entry]
        return Turn(
            *flags,
            "--workspace=.",
            "--tools",
            "file_read,file_write",
            "--no-sandbox",
            *args,
            **options,
        )

    return run


def test_conformance(site, framework):
    command = ["purser", "harness", "test", framework, "--json", "--python", python_for(framework)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert [s["status"] for s in json.loads(done.stdout)["scenarios"]] == ["passed"] * 10


def test_tools_are_gated_and_recorded_and_the_next_turn_remembers(run, books):
    steps = [
        calling(use("a", "note", text="leak"), say="First a note."),
        calling(use("b", "note", text="forbidden"), use("c", "note", text="raise")),
        calling(use("d", "file_write", path="made", content="by purser")),
        calling(use("e", "file_read", path="absent")),
        {"say": "All done."},
    ]
    with scripted({"Begin.": steps, "Again.": [{"say": "Nothing more."}]}) as model:
        turn = run("agent", "--system", "Speak softly.", "Begin.")
        later = Turn("--resume", "last", "--no-sandbox", "Again.")

    assert (turn.answer, later.answer) == ("All done.", "Nothing more.")
    assert effects() == ["leak", "raise"]
    assert Path("made").read_text() == "by purser"
    codes = {id: code for id, (code, _) in turn.results.items()}
    assert codes == {
        "a": None,
        "b": "permission_denied",
        "c": "unknown",
        "d": None,
        "e": "not_found",
    }

    *_, last, next_turn = map(json.dumps, model.requests())
    for request in (last, next_turn):
        for shown in ("noted leak", "not allowed", "the pen is dry", "Be brief.", "Speak softly."):
            assert shown in request
    assert "All done." in next_turn and next_turn.count("Begin.") == 1
    assert SECRET not in model.log.getvalue() + books.run("show", "last", "--json")

    deltas = "".join(d["delta"].get("text", "") for d in turn.payloads("assistant.delta"))
    assert deltas == "".join(map(text_of, turn.payloads("assistant.message")))
    assert deltas == "First a note.All done."
    tokens = {"input": 610, "output": 130, "cache_read": 6000, "cache_write": 0}
    assert books.session()["tokens"] == tokens
    assert books.json("verify")["valid"]


@pytest.mark.parametrize("model_id", ["scripted", "claude-scripted"])
def test_a_held_call_parks_the_turn_and_nothing_is_done_twice(run, model_id):
    steps = [
        calling(use("a", "note", text="one"), think="Hm."),
        calling(use("b", "note", text="risky"), use("c", "note", text="one")),
        calling(use("d", "file_write", path="risky", content="by purser")),
        {"say": "All done."},
    ]
    seen = []

    def each(turn, event):
        if event["payload"].get("holds"):
            seen.append(("risky" in effects(), Path("risky").exists()))

    with scripted({"Begin.": steps}) as model:
        turn = run("of_model", "--model", model_id, "Begin.", each=each)
    assert turn.answer == "All done."
    assert seen == [(False, False), (True, False)]
    # If b is held before the framework has begun c, then c comes in the next step, beside b.
    assert sorted(effects()) == ["one", "one", "risky"] and Path("risky").exists()
    assert sorted(turn.results) == ["a", "b", "c", "d"]
    assert len(model.requests()) == len(steps)


def test_an_overloaded_model_is_asked_again_and_a_refusal_ends_the_turn(run):
    steps = [calling(use("a", "note", text="one")), {"say": "All done.", "fail": [503] * 3}]
    with scripted({"Begin.": steps, "Again.": [{"say": "No.", "fail": [401] * 9}]}):
        turn = run("agent", "Begin.")
        later = Turn("--resume", "last", "--no-sandbox", "Again.", status=1)
    assert turn.answer == "All done." and effects() == ["one"]
    assert "transient_error" in [status["reason"] for status in turn.payloads("status")]
    assert "scripted failure 401" in later.payloads("error")[-1]["message"]


def test_a_bad_entry_is_refused_before_there_is_a_session(run, books):
    assert "is a str, and no" in run("effects:SECRET", "Begin.", status=2).stderr
    assert "No module named 'absent'" in run("absent:graph", "Begin.", status=2).stderr
    assert books.json("sessions") == []


def test_the_example(run, framework):
    name = {"langgraph": "graph", "crewai": "crew", "pydantic-ai": "agent"}[framework]
    steps = [calling(use("a", "stock", item="rope")), {"say": "Twelve coils."}]
    with scripted({"How much rope?": steps}):
        turn = run(f"{ROOT}/examples/frameworks/store_{name}.py:{name}", "How much rope?")
    assert (turn.results, turn.answer) == ({"a": (None, "12")}, "Twelve coils.")
