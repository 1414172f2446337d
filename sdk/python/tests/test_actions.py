import hashlib
from types import SimpleNamespace

import pytest
from web3 import EthereumTesterProvider, Web3

from purser import PurserError, guarded_tx, received, seal

ORDER = {"po_id": "PO-7781"}
WHO = {"action": "write_po", "operator": "acme-co", "developer": "po-agent@v1"}


def test_a_trail_verifies(books):
    attempt = seal(ORDER, **WHO, effect={"type": "write_po", "status": "dispatched"})
    confirming = {"verdict": "confirmed", "effect": {"type": "write_po", "status": "confirmed"}}
    bare = seal(ORDER, **WHO, **confirming, confirms=attempt.capsule_id)
    done = seal(ORDER, **WHO, **confirming, confirms=attempt.capsule_id, agent_output={"n": 1.5})
    invoice = received(b"\xff311", type="invoice", confirms=attempt, relation="follows")
    assert done.capsule["chain"] == {
        "parent_capsule_id": attempt.capsule_id,
        "relation": "confirms",
    }
    assert (done.capsule["effect"]["status"], done.warning) == ("confirmed", None)
    assert bare.capsule["effect"]["status"] == "dispatched" and "unconfirmed" in bare.warning
    assert hashlib.sha256(b"\xff311").hexdigest() in str(invoice.capsule)
    digest = hashlib.sha256(b'{"po_id":"PO-7781"}').hexdigest()
    assert attempt.capsule["effect"]["request_digest"] == digest
    seal(ORDER)
    received("text", type="note", references=["ab" * 32])
    books.run("export", "--format", "aac", "--out", "all.jsonl")
    report = books.json("action", "verify", "--store", "all.jsonl")
    assert report["ok"] and len(report["results"]) == 6
    assert "PO-7781" not in books.run("show", "last", "--json")


def test_bad_statements_are_refused_with_the_cause():
    for error, text, attempt in (
        (TypeError, "received", lambda: seal(b"bytes")),
        (TypeError, "object of type object", lambda: seal({"a": object()})),
        (TypeError, "confirm'", lambda: seal(ORDER, confirm="x")),
        (ValueError, "type", lambda: received(b"", type="")),
        (PurserError, "abab", lambda: seal(ORDER, confirms="ab" * 32)),
    ):
        with pytest.raises(error, match=text):
            attempt()


@pytest.fixture(scope="module")
def web3():
    return Web3(EthereumTesterProvider())


def transact(tracer, web3, check, call):
    def send(calls, post):
        sent = web3.eth.send_transaction({"from": web3.eth.accounts[0], "gas": 99_000, **calls[0]})
        return web3.eth.wait_for_transaction_receipt(sent)

    return guarded_tx(
        tracer, SimpleNamespace(check=check), [call], send, chain_id=web3.eth.chain_id
    )


def test_the_receipt_confirms_a_transaction(books, tracer, web3):
    payee, value = web3.eth.accounts[1], 10**18 + 1
    before = web3.eth.get_balance(payee)
    receipt = transact(tracer, web3, lambda _: {"allow": True}, {"to": payee, "value": value})
    assert web3.eth.get_balance(payee) == before + value
    attempt, done = books.actions()
    assert done["chain"]["parent_capsule_id"] == attempt["capsule_id"]
    assert done["effect"]["status"] == "confirmed"
    assert done["effect"]["external_ref"] == receipt["transactionHash"].to_0x_hex()
    assert books.calls()[0][1]["calls"][0]["value"] == value

    with pytest.raises(RuntimeError, match="reverted"):  # a contract whose constructor reverts
        transact(tracer, web3, lambda _: SimpleNamespace(allow=True), {"data": "0x60006000fd"})
    assert books.actions()[-1]["effect"]["status"] == "reverted"
    assert books.statuses() == ["success", "failure"]


def test_an_async_send_is_refused_and_never_sealed_as_done(books, tracer):
    async def send(calls, post):
        pytest.fail("it was sent")

    guard = SimpleNamespace(check=lambda _: {"allow": True})
    for given in (send, lambda *args: send(*args)):
        with pytest.raises(TypeError, match="awaits nothing"):
            guarded_tx(tracer, guard, [("0x1", 1)], given)
    assert books.statuses() == ["failure"]


def test_a_refusal_or_a_crash_sends_nothing(books, tracer, web3, tmp_path):
    def swap(calls):
        calls[0]["value"] = 5
        return {"allow": True}

    height, payee = web3.eth.block_number, web3.eth.accounts[1]
    for check, text in (
        (lambda _: {"allow": False, "reasons": ["too much"]}, "too much"),
        (lambda _: 1 / 0, "ZeroDivisionError"),
        (lambda _: None, "refused"),
        (lambda _: {"allow": "no"}, "refused"),
        (swap, "changed the calls"),
    ):
        with pytest.raises(PermissionError, match=text):
            transact(tracer, web3, check, {"to": payee, "value": 1})
    rule = "deny: [{id: cap, tool: OnchainTx, when: 'any(input.calls, .value > 9)'}]"
    (tmp_path / ".purser/policy.yaml").write_text(rule)
    with pytest.raises(PermissionError, match="cap"):
        transact(tracer, web3, lambda _: pytest.fail("the guard was asked"), (payee, 10))
    assert web3.eth.block_number == height
    assert books.statuses() == ["blocked"] * 6
