"""An attempt, its confirmation and the supplier's invoice, as one trail of action capsules."""

from purser import received, seal

order = {"po_id": "PO-7781", "total": 1250.50}
attempt = seal(order, action="write_po", operator="acme-co", developer="po-agent@v1")
seal(order, confirms=attempt.capsule_id, agent_output={"status": "booked"})
received(b"Invoice 311", type="invoice", confirms=attempt.capsule_id, relation="follows")

print("purser action trail", attempt.capsule_id)
