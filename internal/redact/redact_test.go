package redact

import (
	"bytes"
	"regexp"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"
)

// random returns n bytes that look generated. With it, no file here holds a whole token.
func random(n int) string { return strings.Repeat("q7Zk2Lm9Xw4Rt8Vb", n/16+1)[:n] }

var marked = regexp.MustCompile(`(?s)«(.*?)\|([a-z0-9-]+)»`)

// expect redacts a text in which each secret is written «secret|kind», and then
// redacts the result. A text with no such mark must come back as it is.
func expect(t *testing.T, redact func([]byte) ([]byte, int), text string) {
	t.Helper()
	in, want := marked.ReplaceAllString(text, "$1"), marked.ReplaceAllString(text, "[REDACTED:$2]")
	buf := []byte(in)
	got, n := redact(buf)
	if wantN := strings.Count(text, "«"); string(got) != want || n != wantN {
		t.Errorf("redacting %q\n got %q, %d\nwant %q, %d", in, got, n, want, wantN)
	}
	if string(buf) != in {
		t.Errorf("the input %q was changed to %q", in, buf)
	}
	if again, n := redact(got); n != 0 || !bytes.Equal(again, got) {
		t.Errorf("redacting %q again gave %q, %d", got, again, n)
	}
}

func expectLines(t *testing.T, redact func([]byte) ([]byte, int), lines []string) {
	t.Helper()
	for _, line := range lines {
		expect(t, redact, line)
		expect(t, redact, "first line\r\n"+line+"\r\nlast line\r\n")
	}
}

var builtin *Redactor

func TestEveryProvidersToken(t *testing.T) {
	for _, tok := range tokens {
		body := random(max(tok.min, 24))
		if tok.max > 0 {
			body = body[:tok.min]
		}
		if tok.body&lower == 0 {
			body = strings.ToUpper(body)
		} else if tok.body&upper == 0 {
			body = strings.ToLower(body)
		}
		secret := "«" + tok.prefix + body + "|" + tok.kind + "»"
		for _, around := range []string{"@", "use @.", `"@"`, `a\n@\nb`, "API_KEY=@", "q=a%20@&b", "\x1b[1;31m@\x1b[0m", "Bearer @", "@ @"} {
			expect(t, builtin.Text, strings.ReplaceAll(around, "@", secret))
		}
		expect(t, builtin.Text, "keys start with "+tok.prefix+"abc")
		expect(t, builtin.Text, "gAAAA"+random(30)+"-"+tok.prefix+body)
	}
}

var secrets = []string{
	"db://app:«not-a-real-pass|password»@db.example/x",
	"redis://:«hunter2|password»@localhost:6379, and mail me@example.com",
	"postgres://app:«p@ss|password»@db.example/a@b",
	"amqp://app:«ab/cd#1|password»@mq.example",
	`{"url":"https:\/\/app:«hunter2|password»@db.example"}`,
	"https://x-access-token:«ghs_" + random(36) + "|github-token»@example.com/a.git",
	"«eyJ" + random(30) + ".eyJ" + random(40) + "." + random(43) + "|jwt».",
	"«eyJ" + random(30) + ".." + random(16) + "." + random(40) + "." + random(22) + "|jwt»",
	"https://api.telegram.org/bot«123456789:AA" + random(33) + "|telegram-token»/getMe",
	`curl -H "Authorization: Bearer «abc123def|authorization»" localhost`,
	"authorization: token «" + random(20) + "|authorization»",
	`{"Authorization": "Basic «YTpi` + `Y2Rl|authorization»"}`,
	`set("X", "Basic «YWxhZGRp` + `bjpvcGVu|authorization»")`,
	"sent bearer «" + random(24) + "|authorization».",
	"Cookie: «theme=dark; sid=" + random(24) + "|cookie»",

	"export DB_PASSWORD=«swordfish|password»",
	"PGPASSWORD=«swordfish|password» psql -h db; ls",
	"DB_PASS=«s3cr3t!&x|password»&& make",
	"MYSQL_PWD='«two words|password»' mysql",
	"AWS_SECRET_ACCESS_KEY=«" + random(19) + "/" + random(20) + "|secret»",
	"aws_secret_access_key = «" + random(19) + "/+" + random(19) + "|secret»",
	"DB_PASSWORD=«abc{9Xk2|password»",
	"DB_PASSWORD=«Summer.2024|password»",
	"DB_PASSWORD=«ab?Cd9x|password»",
	"DB_PASSWORD=«@dmin|password»",
	"DB_PASSWORD=«-Xk29sl|password»",
	`DB_PASSWORD="«{k9Xs2!pq|password»"`,
	"DB_PASSWORD='«$2Xk9sLp|password»'",
	"SESSION_SECRET=«keyboard.cat|secret»",
	"ENV API_KEY «" + random(30) + "|secret»",
	"aws configure set aws_secret_access_key «" + random(40) + "|secret»",
	"define('DB_PASSWORD', '«hunter2|password»');",
	"- name: DB_PASSWORD\n  value: «hunter2|password»",
	"GITHUB_TOKEN=«abc123|secret»",
	"PASSWORD='«hunter2 |password»'",
	"JWT_SECRET=«my-secret|secret»",
	"SECRET_KEY_BASE=«" + random(64) + "|secret»",
	"MAPS_KEY=«" + random(20) + "|secret»",
	"//registry.example/:_authToken=«" + random(20) + "|secret»",
	"GET /a?api_key=«abcdef12|secret»&page=2",
	"Server=db;Password=«hunter2|password»;Database=shop",
	"AccountName=a;AccountKey=«" + random(86) + "==|secret»;EndpointSuffix=b",
	"spring.datasource.password=«swordfish|password»",
	"  password: «swordfish|password»",
	"    12→  password: «hunter2|password» # the old one",
	"  - POSTGRES_PASSWORD=«correct-horse-battery|password»",
	"client_secret: «" + random(24) + "|secret»",
	"client-key-data: «" + random(200) + "|secret»",
	"X-Api-Key: «" + random(24) + "|secret»",
	`{"user":"a","password":"«a \"b\" c|password»","id":"7"}`,
	`{\"password\":\"«hunter2|password»\",\"id\":7}`,
	`{"refreshToken": "«1//` + random(30) + `|secret»"}`,
	`password = "«correct horse battery|password»"`,
	"password = «hunter2|password»",
	`password: str = "«hunter2|password»"`,
	`token := "«` + random(24) + `|secret»"`,
	`'password' => '«pässwörd|password»',`,
	`os.environ["API_KEY"] = "«abcdef12|secret»"`,
	`connect(user="a", password="«$ecr3t!|password»")`,
	"<password>«hunter2|password»</password>",
	`a\nPASSWORD=«hunter2|password»\nb`,

	"login --password «swordfish|password» --verbose",
	"login --api-key=«abcdef12|secret» --token «" + random(20) + "|secret»",
	"curl -s -u admin:«hunter2|password» localhost",
	"curl localhost \\\n  --user 'admin:«two words|password»'",
	"mysql -uroot -p«hunter2|password» shop",
	"sshpass -p «hunter2|password» ssh -p 2222 host",
	"docker login -u me -p «hunter2|password»",
	"redis-cli -a «hunter2|password» ping",
	"machine example.com login me password «hunter2|password»",
	"CREATE USER a WITH PASSWORD '«hunter2|password»';",
	"IDENTIFIED BY '«hunter2|password»'",
	"create user a identified by '«hunter2|password»';",
}

var ordinary = []string{
	`{"api-key":t}});if(!n.ok)throw`, "this.password=h}static", "T.refreshToken=S.refresh_token;return(0,w)", "credential: X509Credential | undefined",
	"password = utils$1.get(auth)", "adds an Authorization: Bearer header", "CHARS_PER_TOKEN=4;function",
	"SECRET_KEY=settings.SECRET_KEY", "API_KEY=os.environ['K']", "API_KEY=getenv('K')", "  API_KEY=cfg.value,", "var API_KEY=e.apiValue;", "PASSWORD=$1",
	"- name: DB_PASSWORD\n  valueFrom:", `check("API_KEY", "something")`, "ENV API_KEY $KEY",
	"token := next()", "token = tokens[i]", "password: string", "password: string;", "password?: string",
	"password: SecretStr", "password: Optional[str] = None", "max_tokens=100", `"input_tokens": 1234567890123`,
	"PASSWORD=$VAR", `PASSWORD="${DB_PASSWORD}"`, "PASSWORD=$(cat file)", "PASSWORD=%PASS%",
	"password: ${{ secrets.DB }}", `password: "{{ vault_db }}"`, "API_KEY=<your key>", "API_KEY=your-api-key-here",
	"API_KEY=xxxxxxxxxxxx", "password: ********", `api_key="sk-..."`, "PASSWORD=", `password = ""`, "password: null",
	"password = getpass()", "self.password = password", "connect(password=password, user=user)", "f(password=pw1)",
	"api_key=os.environ['API_KEY']", "apiKey: process.env.API_KEY,", "API_KEY = settings.API_KEY", "Password: cfg.Password,",
	"secret: &secret,", `if password == "hunter2" {`, `print("password: ", p, "!")`, `log("password=" + p + "!")`,
	`fmt.Sprintf("password=%s", p)`, `type: hide ? "password" : "plain"`, `"password": "Enter your password"`,
	`ACCESS_TOKEN = "access_token"`, `headerAPIKey = "X-Goog-Api-Key"`, `envAPIKey = "OPENAI_API_KEY"`, `apiKey: 'test-key'`,
	`token = "identifier"`, `eos_token = "<|endoftext|>"`, "FILTER_PASS = 0x2", "secret: uint64", "privateKey: testP256PrivateKey,",
	"PASSWORD_FILE=/run/secrets/db", "GOOGLE_APPLICATION_CREDENTIALS=/home/dev/key-12345.json", "PWD=/home/dev", "--- PASS: TestX",
	`"nextPageToken": "` + random(40) + `"`, "PUBLIC_KEY=" + random(44), `"key": "` + random(32) + `"`, "passwd:   files",
	"Reset the password: open the settings.", "error: invalid token: unexpected end", "src/password.go:12:func main",
	"Use the --password option, or --password PASSWORD.", "  --password string   the password", "login --password-stdin",
	"Authorization: Bearer $TOKEN", "Authorization: Bearer <token>", "`Authorization: Bearer ${key}`", "Authorization: Bearer YOUR_TOKEN",
	"bearer authentication", "Basic configuration", "Set-Cookie: a=1; domain=.127.0.0.1", `identified by "name"`, "a library identified by 'name'",
	"https://example.com:8080/@me", "ssh://git@example.com:22/a", "postgres://user:password@host/db", "postgres://app:${PW}@db",
	"docker://alpine:3.18@sha256:" + strings.Repeat("0a", 32), "http://[::1]:80/a@b", "mkdir -p a/b", "docker run -u 1000:1000 x",
	"curl localhost | sort -u a:b", "curl -u $USER:$PASS localhost", "mysql -p shop", "sk-learn-compatible-estimators-v2",
	"task-" + random(30), `"thinkingSignature":"` + random(400) + `"`, "data:image/png;base64," + random(999) + "/AKIA" + random(40),
	"toolu_01" + random(22), "550e8400-e29b-41d4-a716-446655440000", "commit " + strings.Repeat("3f", 20), "eyJ" + random(60),
}

func TestSecrets(t *testing.T) { expectLines(t, builtin.Text, secrets) }

func TestOrdinaryTextIsUntouched(t *testing.T) {
	expectLines(t, builtin.Text, ordinary)
	text, key := []byte(strings.Join(ordinary, "\n")), []byte("stdout")
	if out, _ := builtin.Text(text); &out[0] != &text[0] {
		t.Error("a text with no secret was copied")
	}
	if n := testing.AllocsPerRun(10, func() { builtin.Field(key, text) }); n != 0 {
		t.Errorf("%v allocations for a text with no secret", n)
	}
}

func TestPrivateKeys(t *testing.T) {
	begin, end := "-----BEGIN RSA PRIVATE "+"KEY-----", "-----END RSA PRIVATE "+"KEY-----"
	line := "MII" + random(61)
	block := func(sep string, lines ...string) string { return "«" + strings.Join(lines, sep) + "|private-key»" }
	for _, sep := range []string{"\n", "\r\n", `\n`, `\\n`, " ", "\n    12\t", "\n     7→", "\n+", "\nconfig/id_rsa:3:", "\\n\" +\n\t\""} {
		expect(t, builtin.Text, "key: "+block(sep, begin, line, line, "QQ==", end)+"\nnext")
		expect(t, builtin.Text, block(sep, begin, line, line)+"\n... 20 lines were cut")
		expect(t, builtin.Text, "$ tail id\n"+block(sep, line, line, "QQ==", end))
	}
	for _, text := range []string{
		block("\n", begin, "Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,00", "", line, end),
		block("\n", begin, "abc123", end),
		block("\n", begin, line, "Xw4Rt"),
		block("\n", begin, "MIIEow"),
		block("\n", begin, line, end) + "\nand\n" + block("\n", begin, line, end),
		block("\n", "-----BEGIN PGP PRIVATE "+"KEY BLOCK-----", "", line, "=abCD", "-----END PGP PRIVATE "+"KEY BLOCK-----"),
		`{"private_key": "` + block(`\n`, begin, line, end) + `\n"}`,
		"Private-Lines:" + block("\n", " 1", line) + "\nPrivate-MAC: 00",
		`if s.startswith("` + begin + `") and s.endswith("` + end + `"):`,
		begin + "\n...\n" + end,
		"-----BEGIN CERTIFICATE-----\n" + line + "\n-----END CERTIFICATE-----",
	} {
		expect(t, builtin.Text, text)
	}
}

func TestField(t *testing.T) {
	for _, c := range [][2]string{
		{"password", "«two words|password»"},
		{"dbPassword", "«abc|password»"},
		{"api_key", "«abcdef12|secret»"},
		{"X-API-KEY", "«ghp_" + random(36) + "|github-token»"},
		{"Authorization", "Bearer «abc123def|authorization»"},
		{"token", "«" + random(24) + "|secret»"},
		{"command", "psql db://app:«hunter2|password»@db"},
		{"token", "identifier"},
		{"password", ""},
		{"password", "$PASSWORD"},
		{"Authorization", "Bearer "},
		{"apiKeySource", "environment"},
		{"thinkingSignature", random(400)},
		{"encrypted_content", "gAAAA" + random(400)},
		{"token_id", random(24)},
		{"password_hash", random(60)},
		{"", "plain"},
	} {
		expect(t, func(v []byte) ([]byte, int) { return builtin.Field([]byte(c[0]), v) }, c[1])
	}
}

func TestUsersPatterns(t *testing.T) {
	r, err := New([]string{`ACME-\d+`, `pin (\d{4})`, `(?:a=(\w+)|b=(\w+));`, `[A-Z]{8}`, `z*`, `code=(.{20})`})
	if err != nil {
		t.Fatal(err)
	}
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			expectLines(t, r.Text, []string{
				"«ACME-12|custom» has pin «1234|custom»",
				"a=«1|custom»; b=«2|custom»;",
				"code=«" + random(20) + "|custom» and the rest stays as it was",
				"password=«ACME-12|password»",
			})
		})
	}
	wg.Wait()
	if _, err := New([]string{"ok", "(open"}); err == nil || !strings.Contains(err.Error(), `"(open"`) {
		t.Errorf("the error %v does not name the bad pattern", err)
	}
}

func TestHostileInputSettles(t *testing.T) {
	for _, unit := range hostile {
		text := bytes.Repeat([]byte(unit), 1<<14/len(unit))
		out, _ := builtin.Dotenv(text)
		if _, n := builtin.Dotenv(out); n != 0 {
			t.Errorf("%q repeated: %d more secrets the second time", unit, n)
		}
		NamesDotenv(text)
	}
}

var hostile = []string{
	"token", "token=", "password=$", "password:\"", `password=\"`, `\\\\password=\\\"`, "cookie: ", "key.", "://a:", "://", "eyJ", "-eyJ.", "sk-", "SG.",
	"bearer ", " -p", "curl -u ", "mysql -p$", ":AA", "-----BEGIN PRIVATE " + "KEY-----", "-----END PRIVATE " + "KEY-----", "Private-Lines:",
	"A=", "A=\"", "\nA='", "A=.env ", "=", ".env.example", "[REDACTED:", " ", `"content":`, "password ", "a:A=1 .env",
}

func FuzzRedact(f *testing.F) {
	for _, lines := range [][]string{secrets, ordinary, dotenvLines, hostile} {
		for _, line := range lines {
			f.Add([]byte("password"), []byte(marked.ReplaceAllString(line, "$1")))
		}
	}
	f.Fuzz(func(t *testing.T, key, text []byte) {
		NamesDotenv(text)
		field := func(s []byte) ([]byte, int) { return builtin.Field(key, s) }
		for name, redact := range map[string]func([]byte) ([]byte, int){"Text": builtin.Text, "Dotenv": builtin.Dotenv, "Field": field} {
			out, n := redact(text)
			if (n == 0) != bytes.Equal(out, text) {
				t.Errorf("%s(%q) = %q, but counts %d", name, text, out, n)
			}
			if again, n := redact(out); n != 0 {
				t.Errorf("%s(%q) = %q, and then %q", name, text, out, again)
			}
			if utf8.Valid(text) && !utf8.Valid(out) {
				t.Errorf("%s(%q) = %q, which splits a character", name, text, out)
			}
		}
	})
}
