package test

import (
	"encoding/json"
	"strings"
	"sync/atomic"
	"testing"
)

func TestActionCommandsThroughAServer(t *testing.T) {
	host := newAccount(t)
	address, _ := host.serve("0")
	var leaked atomic.Bool
	watched := relay(t, address, func(body []byte) []byte {
		leaked.CompareAndSwap(false, strings.Contains(string(body), "PO-7781"))
		return body
	})
	person := func(name, role string) account {
		return newAccount(t).with("PURSER_SERVER="+watched.URL, "PURSER_TOKEN="+host.run("token", "create", name, "--role", role))
	}
	ada, bo, approver := person("ada", "agent"), person("bo", "agent"), person("cy", "approver")
	order := []string{"action", "seal", `{"po_id": "PO-7781"}`, "--action", "write_po", "--developer", "po-agent@v1"}

	held := ada.run(append(order, "--verdict", "hitl_dispatched", "--key", "k")...)
	if again := ada.run(append(order, "--verdict", "hitl_dispatched", "--key", "k")...); again != held {
		t.Errorf("the same key gave %s and %s", held, again)
	}
	ada.says(0, held, "action", "open", "--only", "held")
	bo.says(0, "Nothing is open", "action", "open")
	bo.says(2, held[:12], "action", "trail", held)
	bo.says(2, held[:12], "action", "seal", "--confirms", held, "--output", `"forged"`)

	approval := []string{"action", "seal", "--confirms", held, "--relation", "supersedes", "--verdict", "deferred", "--decision", "accept", "--human"}
	ada.says(2, "needs a person", approval...)
	ran := host.run("action", "seal", "--confirms", approver.run(approval...), "--relation", "supersedes")
	approver.says(0, ran, "action", "open", "--only", "dispatched")

	batch := ada.try(`{"action":"pay","developer":"d","payload":{"po_id":"PO-7781"}}`+"\r\n"+`{"confirms":"previous","output":"paid PO-7781"}`+"\n{\n", "action", "seal", "--batch")
	ids := strings.Fields(batch.Stdout)
	if batch.Code != 2 || len(ids) != 2 || !strings.Contains(batch.Stderr, "3") {
		t.Fatalf("a batch with a bad third line: %+v", batch)
	}
	ada.says(0, "└─ pay: confirmed", "action", "trail", ids[0])
	for _, args := range [][]string{{"trail", ran}, {"trail", ran, "--json"}, {"open"}, {"open", "--json"}} {
		args = append([]string{"action"}, args...)
		if there, here := approver.run(args...), host.run(args...); there != here {
			t.Errorf("%v through the server:\n%s\nat its ledger:\n%s", args, there, here)
		}
	}
	ada.says(2, "server", "action", "trail", held, "--request")

	var receipt struct{ Capsule json.RawMessage }
	if err := json.Unmarshal([]byte(ada.run(append(order, "--json")...)), &receipt); err != nil {
		t.Fatal(err)
	}
	ada.write("capsule.json", string(receipt.Capsule))
	ada.run("action", "verify", "capsule.json", "--payload", order[2])
	if leaked.Load() {
		t.Error("a payload or an output was sent to the server")
	}
	host.run("verify")
}
