package test

import (
	"database/sql"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/testenv"
)

func (u user) read(name string) string {
	u.t.Helper()
	data, err := os.ReadFile(filepath.Join(u.home, name))
	if err != nil {
		u.t.Fatal(err)
	}
	return string(data)
}

// python runs the tests' interpreter in the user's home, with qp-capsule's data in a folder of it.
func (u user) python(data string, args ...string) string {
	u.t.Helper()
	cmd := exec.CommandContext(u.t.Context(), testenv.Python(u.t), args...)
	cmd.Dir, cmd.Env = u.home, []string{"HOME=" + u.home, "QUANTUMPIPES_DATA_DIR=" + filepath.Join(u.home, data), "PYTHONUTF8=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		u.t.Fatalf("%v:\n%s", err, out)
	}
	return string(out)
}

func (u user) query(name, statement string) (result string) {
	u.t.Helper()
	db, err := sql.Open("sqlite", filepath.Join(u.home, name))
	if err == nil {
		defer db.Close()
		err = db.QueryRow(statement).Scan(&result)
	}
	if err != nil {
		u.t.Fatal(err)
	}
	return result
}

func (u user) brokenAt(place string, args ...string) {
	u.t.Helper()
	if got := u.verified(1, args...); got.places()[0] != place {
		u.t.Errorf("got %+v, want %s", got.Problems, place)
	}
}

func TestOthersVerifyOurExports(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.run("", "record", testenv.Root(t, "examples"))
	key := strings.TrimSpace(u.run("", "keys", "public"))
	u.run(`{"key":"1","tool":"shell","result":[1.0,1e22,"é"]}`, "seal", "--agent", "bot", "--session", "s")
	u.qpCapsuleAccepts(u.run("", "export", "bot/s", "--format", "cps"), key, 1)

	u.run("", "keys", "rotate")
	u.run(`{"key":"2","response":"with the next key"}`, "seal", "--agent", "bot", "--session", "s")
	u.run("", "export", "bot/s", "--format", "cps", "--out", "cps/")
	out := u.python("cps", "-c", "import sys; from qp_capsule.cli import main; sys.exit(main())", "verify", "--signatures", "--json", "cps/bot-s.json")
	if !strings.Contains(out, `"capsules_verified": 2`) {
		t.Error(out)
	}
	u.run("", "export", "--out", "all.zip")
	if out := u.python("", testenv.Root(t, "test", "verify_export.py"), "all.zip", key); !strings.Contains(out, `"verdict": "valid"`) {
		t.Error(out)
	}
}

const qpWrites = `
import json
from qp_capsule import Capsule, Seal
seal, chain = Seal(), []
for i in range(4):
    c = Capsule(sequence=i, previous_hash=chain[-1].hash if chain else None)
    c.outcome.result = {"step": f"step {i}", "é😀": [1.0, 1e22, 10**30, "\u2028\n"]}
    seal.seal(c)
    chain.append(c)
json.dump([c.to_sealed_dict() for c in chain], open("chain.json", "w"), indent=2)
print(seal.get_public_key())
`

func TestWeVerifyQPCapsulesChains(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.save("key.pub", u.python("qp", "-c", qpWrites))
	if got := u.verified(0, "chain.json", "--key", "key.pub"); got.Capsules != 4 {
		t.Errorf("%+v", got)
	}
	u.brokenAt("file/chain.json 0", "chain.json", "--key", strings.Repeat("0", 63)+"1")
	chain := u.read("chain.json")
	u.save("chain.json", strings.Replace(chain, "step 2", "step 9", 1))
	u.brokenAt("file/chain.json 2", "chain.json", "--key", "key.pub")
	u.save("chain.json", strings.Replace(chain, "{", `{"added": "after sealing",`, 1))
	u.brokenAt("file/chain.json 0", "chain.json", "--key", "key.pub")
}

const (
	acSession = "3f6c1d52-8a47-4b1e-9c30-5d2e7a90b1c4"
	acChain   = "claude-code/" + acSession
	acTable   = "home/chains/" + acChain + ".db"
	acFile    = "bundle/claude-code-" + acSession + ".json"
)

// agentCapsule returns a user who has a copy of what agent-capsule wrote.
func agentCapsule(t *testing.T) user {
	u := newUser(t)
	if err := os.CopyFS(u.home, os.DirFS(testenv.Shared(t, "data", "agent-capsule"))); err != nil {
		t.Fatal(err)
	}
	return u
}

func TestWeVerifyAgentCapsulesFiles(t *testing.T) {
	t.Parallel()
	u := agentCapsule(t)
	for _, path := range []string{"bundle", "bundle/index.json", "bundle/meta.json", acFile, "home", "home/meta.db", acTable} {
		if got := u.verified(0, path, "--key", "public_key.hex"); got.Capsules != 8 || got.Chains != 1 {
			t.Errorf("%s: %+v", path, got)
		}
	}
	u.save(acFile, strings.Replace(u.read(acFile), `\"sequence\":3`, `\"sequence\":4`, 1))
	u.brokenAt(acChain+" 3", "bundle")

	// Only the meta-chain tells of a cut tail or a deleted session.
	u.query(acTable, "DELETE FROM capsules WHERE sequence = 7 RETURNING id")
	u.verified(0, acTable, "--key", "public_key.hex")
	u.brokenAt(acChain+" 7", "home", "--key", "public_key.hex")
	u.query(acTable, "DELETE FROM capsules WHERE sequence = 2 RETURNING id")
	u.query(acTable, `UPDATE capsules SET sequence = sequence - 1, previous_hash =
		iif(sequence = 3, (SELECT hash FROM capsules WHERE sequence = 1), previous_hash) WHERE sequence > 2 RETURNING id`)
	u.brokenAt(acChain+" 2", acTable, "--key", "public_key.hex")
	if err := os.Remove(filepath.Join(u.home, acTable)); err != nil {
		t.Fatal(err)
	}
	u.brokenAt(acChain+" 0", "home", "--key", "public_key.hex")
	u.query("home/meta.db", `UPDATE capsules SET canonical = replace(canonical, '"capsule_count":8', '"capsule_count":0') RETURNING id`)
	u.brokenAt("meta/meta 0", "home", "--key", "public_key.hex")
}

func TestOurExportsHaveAgentCapsulesShape(t *testing.T) {
	t.Parallel()
	u := agentCapsule(t)
	u.run(`{"key":"1","response":"hello"}`, "seal", "--agent", "bot", "--session", "s")
	u.run("", "export", "--out", "ours")
	u.run("", "export", "--format", "db", "--out", "tables")
	members := func(name, list string) []string {
		var object map[string]any
		if err := json.Unmarshal([]byte(u.read(name)), &object); err != nil {
			t.Fatal(err)
		}
		delete(object, "db_path") // a path of the machine, which we leave out
		return append(slices.Sorted(maps.Keys(object)), slices.Sorted(maps.Keys(object[list].([]any)[0].(map[string]any)))...)
	}
	for _, c := range [][3]string{{"ours/index.json", "bundle/index.json", "chains"}, {"ours/bot-s.json", acFile, "capsules"}} {
		if ours, theirs := members(c[0], c[2]), members(c[1], c[2]); !slices.Equal(ours, theirs) {
			t.Errorf("%s has %q, not %q", c[0], ours, theirs)
		}
	}
	const columns = `SELECT group_concat(concat_ws(' ', name, type, "notnull", dflt_value, pk)) FROM pragma_table_info('capsules')`
	if ours, theirs := u.query("tables/chains/bot/s.db", columns), u.query(acTable, columns); ours != theirs {
		t.Errorf("the table has %s, not %s", ours, theirs)
	}
}
