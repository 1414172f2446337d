"""Send on a test chain in this process, behind a guard. It needs web3 and eth-tester[py-evm]."""

from typing import Any

from purser import Tracer, guarded_tx
from web3 import EthereumTesterProvider, Web3
from web3.types import TxReceipt

web3 = Web3(EthereumTesterProvider())
payer, payee = list(web3.eth.accounts)[:2]


class SpendingLimit:
    def check(self, calls: list[Any]) -> dict[str, Any]:
        over = sum(call["value"] for call in calls) > Web3.to_wei(1, "ether")
        return {"allow": not over, "reasons": ["it spends over 1 ether"] if over else []}


def send(calls: list[Any], post: Any) -> TxReceipt:
    sent = web3.eth.send_transaction(
        {"from": payer, "to": calls[0]["to"], "value": calls[0]["value"]}
    )
    return web3.eth.wait_for_transaction_receipt(sent)


with Tracer(agent="treasurer") as tracer:
    for ether in (1, 5):
        calls = [{"to": payee, "value": Web3.to_wei(ether, "ether")}]
        try:
            receipt = guarded_tx(tracer, SpendingLimit(), calls, send, chain_id=web3.eth.chain_id)
            print("mined in block", receipt["blockNumber"])
        except PermissionError as refusal:
            print(refusal)
