package test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/testenv"
)

// qpCapsule has the reference implementation check a chain with its signatures. It
// takes public keys only from a keyring in its data folder.
func (u user) qpCapsule(chain, key string) (status int, output string) {
	u.t.Helper()
	u.save("qp/chain.json", chain)
	u.save("qp/keyring.json", fmt.Sprintf(`{"version":1,"active_epoch":0,"epochs":[{"epoch":0,"algorithm":"ed25519","public_key_hex":%q,
		"fingerprint":%q,"created_at":"2026-01-01T00:00:00+00:00","rotated_at":null,"status":"active"}]}`, key[:64], key[:16]))
	cmd := exec.CommandContext(u.t.Context(), testenv.Python(u.t), "-c", "import sys; from qp_capsule.cli import main; sys.exit(main())",
		"verify", "--signatures", "--json", "chain.json")
	cmd.Dir = filepath.Join(u.home, "qp")
	cmd.Env = []string{"HOME=" + u.home, "QUANTUMPIPES_DATA_DIR=" + cmd.Dir, "PYTHONUTF8=1"}
	out, _ := cmd.CombinedOutput()
	return cmd.ProcessState.ExitCode(), string(out)
}

func (u user) qpCapsuleAccepts(chain, key string, capsules int) {
	u.t.Helper()
	var got struct {
		Valid    bool
		Level    string
		Verified int `json:"capsules_verified"`
	}
	status, out := u.qpCapsule(chain, key)
	if err := json.Unmarshal([]byte(out), &got); err != nil || status != 0 || !got.Valid || got.Level != "signatures" || got.Verified != capsules {
		u.t.Errorf("qp-capsule exits with %d on %d capsules:\n%s", status, capsules, out)
	}
}

func TestQPCapsuleAcceptsTheExamples(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.run("", "record", testenv.Root(t, "examples"))
	var sessions []struct {
		Agent, Session string
		Capsules       int
	}
	if err := json.Unmarshal([]byte(u.run("", "sessions", "--json")), &sessions); err != nil || len(sessions) < 7 {
		t.Fatalf("%d sessions, %v", len(sessions), err)
	}
	key := u.run("", "keys", "public")
	for _, s := range sessions {
		u.qpCapsuleAccepts(u.run("", "show", "--json", s.Agent+"/"+s.Session), key, s.Capsules)
	}
	u.qpCapsuleAccepts(u.run("", "show", "--json", "purser/ledger"), key, 1)
}

func TestQPCapsuleAcceptsAwkwardValuesAndRejectsChanges(t *testing.T) {
	t.Parallel()
	values := []string{
		`"é e\u0301 ß İ 日本語 \ud83d\ude00 \udbff\udfff \uffff \ufeff \u202e"`,
		`"\u0000\u0001\b\t\n\f\r\u001b\u001f\u007f\u0080\u009b\u00a0\u2028\u2029 <>&'\"\\\/"`,
		`"lone \ud800 and \udc00"`,
		"\"not UTF-8: \xff\xc3\"",
		`{"\ud83d\ude00":1,"\uffff":2,"é":3,"Z":4,"":5,"\n":6,"a\u0000":7,"a":8}`,
		`[0,-0,-0.0,1.0,1.50,1e2,1E+2,0.1,0.0001,0.00001,1e15,1e16,1e21,1e22,123456789.123456789]`,
		`[5e-324,2.2250738585072014e-308,1.7976931348623157e308,1e-400,0.30000000000000004]`,
		`[9007199254740993,-9223372036854775809,123456789012345678901234567890]`,
		`[[],{},[{}],null,true,false,""]`,
	}
	var specs strings.Builder
	for i, value := range values {
		fmt.Fprintf(&specs, `{"key":"call %d","tool":"probe","arguments":{"v":%s},"result":%[2]s,"env":{"v":%[2]s},"usage":{"v":%[2]s}}`+"\n", i, value)
	}
	for i, text := range values[:4] {
		fmt.Fprintf(&specs, `{"key":"prompt %d","kind":"prompt","prompt":%s}`+"\n", i, text)
		fmt.Fprintf(&specs, `{"key":"reply %d","response":%s,"thinking":%[2]s,"summary":%[2]s,"side_effects":[%[2]s]}`+"\n", i, text)
	}
	times := []string{"2026-03-02T09:00:00Z", "2026-03-02T09:00:00.120+05:30", "2026-03-02T09:00:00.000000999Z", "1970-01-01T00:00:00Z"}
	for i, at := range times {
		fmt.Fprintf(&specs, `{"key":"time %d","response":"hello","timestamp":%q}`+"\n", i, at)
	}
	u := newUser(t)
	u.run(specs.String(), "seal", "--agent", "bøt", "--session", `"séance" \ 😀`)
	u.verified(0)
	chain, key := u.run("", "show", "--json", "last"), u.run("", "keys", "public")
	u.qpCapsuleAccepts(chain, key, len(values)+2*4+len(times))

	_, signature, _ := strings.Cut(chain, `"signature":"`)
	signature = signature[:128]
	for name, changed := range map[string]string{
		"text":      strings.Replace(chain, "hello", "hullo", 1),
		"number":    strings.Replace(chain, "9007199254740993", "9007199254740992", 1),
		"signature": strings.Replace(chain, signature, signature[2:]+signature[:2], 1),
	} {
		if status, out := u.qpCapsule(changed, key); status != 1 || !strings.Contains(out, `"valid": false`) {
			t.Errorf("qp-capsule exits with %d on a changed %s:\n%s", status, name, out)
		}
	}
}
