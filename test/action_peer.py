"""Drive the PyPI packages for action_peer_test.go: `emit DIR` or `mutate DIR`."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import agent_action_capsule as aac
import capsule_emit

Json = dict[str, Any]


def emit(folder: Path) -> None:
    """Write a ledger with each kind of entry, and a capsule with its payload disclosed."""
    common: Json = {
        "operator": "acme",
        "developer": "po-agent@v1",
        "ledger": str(folder / "ledger"),
        "witness": False,
    }
    order: Json = {
        "vendor": "Zoë <&> \u2028",
        "lines": [],
        "note": None,
        "\U0001f600": 1,
        "\ufb33": 2,
    }
    first = capsule_emit.seal(order, action="write_order", effect={"type": "write_order"}, **common)
    capsule_emit.seal(
        order,
        confirms=first.capsule_id,
        agent_output={"po": 7},
        effect={"type": "write_order", "status": "confirmed"},
        **common,
    )
    capsule_emit.received(b"%PDF invoice", type="invoice", **common)
    capsule_emit.log(b"a note", ledger=common["ledger"], witness=False)
    (folder / "key").write_text(first.key_id)
    (folder / "order.json").write_text(json.dumps(order, indent=2))
    (folder / "invoice.pdf").write_bytes(b"%PDF invoice")
    disclosed = capsule_emit.build_disclosure_envelope(first.capsule, agent_input=order)
    (folder / "disclosed.json").write_text(json.dumps(disclosed))


def full_capsule() -> Json:
    """A valid capsule with every block that the verifier looks at."""
    reference = {"type": "agent-action-capsule", "digest_alg": "SHA-256", "digest": "c" * 64}
    return {
        "spec_version": "draft-mih-scitt-agent-action-capsule-05",
        "format_version": "4",
        "canonicalization_id": "jcs",
        "action_id": "a",
        "action_type": "decide",
        "operator": "acme",
        "developer": "bot@1",
        "timestamp": "2026-01-01T00:00:00Z",
        "epoch_id": "e",
        "domain": "action",
        "provenance": "gate",
        "constraints": [],
        "self_reported_reasoning": {},
        "effect": {
            "type": "write_order",
            "status": "confirmed",
            "response_digest": "a" * 64,
            "effect_attestation": "gate_executed",
            "irreversibility_class": "two_way",
            "external_ref": "x",
        },
        "disposition": {
            "decision": "accept",
            "approver": "human",
            "human_disposed": True,
            "verdict_class": "executed",
        },
        "assurance": {
            "effect_mode": "confirmed",
            "attestation_mode": "self_attested",
            "ledger_mode": "chained",
            "cross_party_rung": "full_bilateral",
        },
        "cross_party": {
            "initiator_ref": "a" * 64,
            "counterparty_ref": "a" * 64,
            "correlator": "c",
            "substantive": True,
        },
        "chain": {"parent_capsule_id": "b" * 64, "relation": "confirms"},
        "references": [
            {
                **reference,
                "citation_purpose": "corroborates_source_time",
                "retention": {"declarant": "d", "retained_until": "2030-01-01T00:00:00Z"},
                "log_coordinates": {"log_id": "l", "leaf_index": 0, "inclusion_proof": {}},
            }
        ],
        "provenance_mode": {
            "mode": "backfilled",
            "source_ref": reference,
            "source_asserted_at": "2025-01-01T00:00:00Z",
            "imported_at": "2026-01-01T00:00:00Z",
            "import_batch": "b",
            "time_rung": "witnessed",
        },
    }


def places(value: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[Any, ...]]:
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield (*path, key)
        yield from places(value[key], (*path, key))


def mutate(folder: Path) -> None:
    """Change each member in each way, and write the capsules with the peer's results."""
    words = [
        "other",
        "planned",
        "denied",
        "policy",
        "anchored",
        "contemporaneous",
        "self_attested",
        "2026-01-01T00:00:00Z",
        "2",
    ]
    changes: list[Any] = [..., None, "", 7, 1.5, 2**53, False, [], {}, "b" * 64, *words]
    base = full_capsule()
    cases = []
    for path in places(base):
        for change in changes:
            capsule = holder = json.loads(json.dumps(base))
            for key in path[:-1]:
                holder = holder[key]
            if change is ...:
                del holder[path[-1]]
            else:
                holder[path[-1]] = change
            try:
                capsule["capsule_id"] = aac.compute_capsule_id(capsule)
            except (ValueError, TypeError):
                capsule["capsule_id"] = "0" * 64
            result = aac.verify(capsule)
            findings = [f"{f.check or 0} {f.severity} {f.code}" for f in result.findings]
            want = {
                "OK": result.ok,
                "ID": result.capsule_id or "",
                "Findings": findings,
                "Derived": result.assurance,
            }
            cases.append({"Name": f"{path} = {change!r:.12}", "Capsule": capsule, "Want": want})
    (folder / "cases.json").write_text(json.dumps(cases))


if __name__ == "__main__":
    {"emit": emit, "mutate": mutate}[sys.argv[1]](Path(sys.argv[2]))
