package redact

import "testing"

var dotenvLines = []string{
	"PORT=«8080|dotenv»",
	"export NAME=«two words|dotenv» # a comment",
	"NAME = «a#b|dotenv»",
	"name=«value|dotenv»",
	"db.host=«value|dotenv»",
	`NAME="«a \" b|dotenv»" # a comment`,
	"NAME='«first\nsecond=2\nthird|dotenv»'\nNEXT=«1|dotenv»",
	"# OLD=«value|dotenv»",
	"     3\tNAME=«a b|dotenv»",
	"     3→NAME=«a b|dotenv»",
	"3: export NAME=«a b|dotenv»",
	"00003| NAME=«a b|dotenv»",
	"app/.env.local:3:NAME=«a b|dotenv»",
	"app/.env-4-NAME=«a b|dotenv»",
	"-NAME=«a b|dotenv»\n+NAME=«c d|dotenv»",
	"> NAME=«a b|dotenv»",
	"URL=«postgres://app:hunter2@db/x|dotenv»",
	"DB_PASSWORD=«two words|password»",
	"KEY=«ghp_" + random(36) + "|github-token»",
	"echo NAME=«value|dotenv» >> .env",
	`echo "NAME=«value|dotenv»" >> .env`,
	`printf 'A=«1|dotenv»\nB=«c d|dotenv»\n' > .env`,
	"DEBUG=«1|dotenv» node --env-file=.env app.js",
	"EMPTY=", `EMPTY=""`, "EMPTY= # a comment", "# a comment", "a == b", "x = load()", "  --env-file=.env", "=====",
}

func TestDotenv(t *testing.T) {
	expectLines(t, builtin.Dotenv, dotenvLines)
	expect(t, builtin.Dotenv, "\ufeffname=«a b|dotenv»")
}

func TestNamesDotenv(t *testing.T) {
	for arguments, want := range map[string]bool{
		`{"command":"cat .env"}`:                            true,
		`{"command":"ls\n.env"}`:                            true,
		`{"command":"grep KEY .env*"}`:                      true,
		`{"command":"cp .env.example .env"}`:                true,
		`{"command":["cat",".envrc"]}`:                      true,
		`{"file_path":"/app/.env.local"}`:                   true,
		`{"file_path":"C:\\app\\.env"}`:                     true,
		`{"content":"a \" b","file_path":"prod.env"}`:       true,
		`"*** Add File: .env\n+A=1"`:                        true,
		`{"file_path":".env.example"}`:                      false,
		`{"file_path":"sample.env"}`:                        false,
		`{"command":"node -p process.env.HOME"}`:            false,
		`{"command":"node -p 'process.env'"}`:               false,
		`{"pattern":"import.meta.env"}`:                     false,
		`{"command":"python -c 'print(os.environ)'"}`:       false,
		`{"command":". .env/bin/activate"}`:                 false,
		`{"file_path":"a.py","content":"load(\".env\")\n"}`: false,
		`{"command":"ls","description":"Look for .env"}`:    false,
		``: false,
	} {
		if got := NamesDotenv([]byte(arguments)); got != want {
			t.Errorf("NamesDotenv(%s) = %v, want %v", arguments, got, want)
		}
	}
}
