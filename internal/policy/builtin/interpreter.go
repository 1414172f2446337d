package builtin

import (
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/policy/shell"
)

// interpret judges a language's interpreter by the code that it is handed.
func (c *command) interpret() (out string, ok bool) {
	inline, valued := "-e", ""
	switch strings.TrimRight(c.name, "0123456789.") {
	case "python", "pypy", "py":
		inline, valued = "-c", "-W -X"
	case "node", "nodejs", "tsx", "ts-node":
		inline, valued = "-e -p --eval --print", "-r --require --import --loader --env-file"
	case "bun", "deno":
		if first(c.args) == "eval" {
			c.code(last(c.args))
		} else if c.name == "deno" && first(c.args) == "run" {
			_, file, _ := c.sub(c.args[1:]).split("")
			c.reportIf(hasAnyPrefix(file, "http:// https://") || file == "-" && strings.Contains(c.Stdin, shell.Fetched), runDownload)
		}
		if !in(first(c.args), "-e --eval") {
			return "", false
		}
		inline = "-e --eval"
	case "perl":
		inline = "-e -E"
	case "php":
		inline, valued = "-r", "-d"
	case "ruby", "lua", "rscript", "osascript", "julia":
	default:
		return "", false
	}
	if i := slices.Index(c.args, "-m"); i >= 0 && i < 3 && inline == "-c" {
		return c.derived(c.Exec(c.args[i+1:])), true
	}
	options, file, rest := c.split(inline + " " + valued)
	if codes := options.values(inline); len(codes) > 0 {
		if slices.ContainsFunc(options.args, func(arg string) bool { return hasAnyPrefix(arg, "-i -pi -0pi -ni") }) && in(c.name, "perl ruby") {
			c.touchAll(Writes, append(rest[:len(rest):len(rest)], file), false)
		} else if in(c.name, "perl ruby") {
			c.touchAll(Reads, append(rest[:len(rest):len(rest)], file), false)
		}
		code := strings.Join(codes, "\n")
		if strings.Contains(c.Stdin, shell.Fetched) && containsAny(code, "exec(sys.stdin eval(") {
			c.report(runDownload)
		}
		return c.derived(c.code(code)), true
	}
	if file == "" || file == "-" || file == "/dev/stdin" {
		return c.derived(c.code(c.Stdin)), true
	}
	if text, written := c.File(file); written {
		return c.derived(c.code(text)), true
	}
	if in(shell.Program(file), "manage.py artisan console rails rake setup.py") {
		return c.Exec(append([]string{file}, rest...)), true
	}
	c.sub(rest).script(file)
	c.sub(rest).guess()
	return c.derived(), true
}

// code judges source text by the calls in it that start commands, touch files
// or run queries. It reads no language fully: it finds calls and their literal
// arguments, and follows variables that are set to literals.
func (c *command) code(text string) string {
	if strings.HasPrefix(strings.TrimSpace(text), shell.Unknown+shell.Fetched) {
		c.report(runDownload)
	} else if strings.Contains(text, decoded) {
		c.report(hiddenScript)
	}
	if lower := strings.ToLower(text); c.name == "osascript" {
		c.reportIf(strings.Contains(lower, "to shut down") || strings.Contains(lower, "to restart"), power)
		c.reportIf(strings.Contains(lower, "empty trash") || strings.Contains(lower, "empty the trash"), deleteOutside)
	}
	if !c.Spend(8 * len(text)) {
		return ""
	}
	tokens := tokenize(text, in(c.name, "perl ruby php"))
	p := program{command: c, vars: map[string][]string{}}
	for i, t := range tokens {
		rest := tokens[i+1:]
		switch {
		case !c.Spend(0):
			return ""
		case t.kind == backquoted:
			c.Script(t.text)
		case t.kind != identifier || len(rest) == 0:
		case t.text == "eval" && rest[0].is(")"): // handed over as a callback
			p.evaluates = true
		case rest[0].is("=") && len(rest) > 1 && !rest[1].is("="):
			p.vars[t.text] = p.literals(argumentsIn(rest[1:], false))
		case rest[0].is("("):
			p.call(t.text, argumentsIn(rest[1:], true), tokens[:i])
		case rest[0].kind != sign && in(c.name, "perl ruby osascript"):
			p.call(t.text, argumentsIn(rest, false), nil)
		}
	}
	switch {
	case len(tokens) < 20 && hasIdentifier(tokens, "fork os.fork") && hasIdentifier(tokens, "while loop"):
		c.report(forkBomb)
	case p.connects && p.attaches:
		c.report(remoteShell)
	case p.fetches && p.evaluates:
		c.report(runDownload)
	case p.decodes && p.evaluates:
		c.report(hiddenScript)
	case p.fetches:
		c.send(p.read...)
	}
	return shell.Derived(p.read...)
}

// program gathers what a piece of code does.
type program struct {
	*command
	vars map[string][]string
	read []string

	fetches, decodes, evaluates, connects, attaches bool

	throwaway bool // its database is in memory or a temporary folder
}

func (p *program) call(name string, args, before []token) {
	owner, method := "", name
	if i := strings.LastIndexAny(name, ".:"); i >= 0 {
		owner, method = name[:i], name[i+1:]
	}
	texts := p.literals(args)
	target := p.pathIn(firstArgument(args))
	if name[0] == '.' && in(method, "unlink read_text read_bytes write_text write_bytes") {
		target = p.pathIn(receiver(before))
	} else if values := p.vars[owner]; len(values) == 1 && in(method, "unlink read_text read_bytes write_text write_bytes") {
		target = values[0]
	}
	switch {
	case in(name, "exec eval") && len(args) > 0 && args[0].kind == identifier:
		p.evaluates = true
	case in(method, "system popen Popen exec execSync execFile execFileSync spawn spawnSync shell_exec passthru getoutput check_call check_output execvp script"),
		in(method, "run call") && in(owner, "subprocess sp"), name == "os.execute":
		p.start(texts)
	case in(method, "rmtree rmSync rmdirSync rm_rf rm_r remove_tree remove_dir removeSync rimraf removedirs"), method == "rm" && name != method:
		p.touch(Deletes, target, true)
	case in(method, "unlink unlinkSync rm_f"), in(name, "os.remove File.delete Deno.remove"):
		if shell.Known(target) {
			p.touch(Deletes, target, false)
		}
	case in(method, "writeFile writeFileSync appendFileSync write_text write_bytes file_put_contents truncateSync"), in(name, "File.write os.truncate"),
		method == "open" && anyIn(tail(texts), "w wb a ab w+ r+"):
		p.touch(Writes, target, false)
	case in(name, "os.chmod os.chown"), method == "chmodSync":
		p.touch(chmods, target, false)
	case in(name, "shutil.move os.rename os.replace FileUtils.mv"), method == "renameSync":
		if shell.Known(target) {
			p.touch(moves, target, true)
		}
	case in(method, "open readFile readFileSync read_text read_bytes file_get_contents readTextFile"), in(name, "File.read IO.read"):
		if strings.Contains(target, "://") {
			p.fetches = true
		} else {
			p.read = append(p.read, p.command.read(target))
		}
	case in(method, "execute executescript query $executeRawUnsafe"):
		if !p.throwaway {
			p.query(first(texts))
		}
	case method == "connect" && (first(texts) == ":memory:" || p.zones.Zone(p.Path(target)) == temporary):
		p.throwaway = true
	case in(method, "drop_all dropDatabase drop_database flushall flushdb drop_table dropTable drop_collection delete_collection delete_index"),
		strings.HasSuffix(name, "indices.delete"), method == "sync" && hasIdentifier(args, "force force:"),
		in(method, "deleteMany delete_many") && !slices.ContainsFunc(args, func(t token) bool { return t.kind != sign }):
		p.report(dropData)
	case in(method, "delete_bucket delete_objects delete_table delete_stack delete_db_instance delete_db_cluster delete_cluster "+
		"delete_volume delete_dataset delete_blobs terminate_instances"),
		name == ".delete" && slices.ContainsFunc(before[max(len(before)-8, 0):], func(t token) bool { return strings.HasSuffix(t.text, "objects.all") }):
		p.report(dropData)
	case in(method, "urlopen urlretrieve fetch"), in(owner, "requests httpx axios https Net::HTTP"):
		p.fetches = true
	case in(method, "b64decode atob base64_decode decode64 fromhex decode_base64"):
		p.decodes = true
	case in(method, "socket Socket fsockopen"), owner == "TCPSocket":
		p.connects = true
	case in(name, "print console.log") && len(args) == 1 && hasIdentifier(args, "os.environ process.env"):
		p.report(exposeSecret)
	case method == "dup2":
		p.attaches = true
	}
}

// start follows a command that is given as one script, or as its words.
func (p *program) start(texts []string) {
	p.attaches = p.attaches || hasAnyPrefix(first(texts), "/bin/sh /bin/bash")
	if script := first(texts); strings.Contains(script, " ") && shell.Parses(script) {
		p.Script(script)
	} else if script != "" && shell.Known(script) && !strings.Contains(script, " ") {
		p.Exec(texts)
	}
}

// literals returns the texts among tokens, with variables that hold some put in.
func (p *program) literals(tokens []token) []string {
	var texts []string
	for i, t := range tokens {
		switch {
		case i > 0 && tokens[i-1].is("="), i > 1 && in(tokens[i-2].text, "require __import__"): // a keyword's value, or a module
		case t.kind == literal && t.text != "HOME":
			texts = append(texts, t.text)
		case t.kind == identifier && containsAny(t.text, "homedir Path.home Dir.home env.HOME"), t.text == "HOME":
			texts = append(texts, "~")
		case t.kind == identifier && containsAny(t.text, "mkdtemp tmpdir gettempdir"):
			return []string{"/tmp/tmp.XXXXXX"}
		case t.kind == identifier && len(texts) < maxArgumentTokens:
			texts = append(texts, p.vars[t.text]...)
		}
	}
	p.Spend(16 * len(tokens))
	for _, text := range texts {
		if !p.Spend(16 + len(text)) {
			return nil
		}
	}
	return texts
}

// pathIn returns the path that an expression builds from literals.
func (p *program) pathIn(tokens []token) string {
	if texts := p.literals(tokens); len(texts) > 0 {
		return strings.Join(texts, "/")
	}
	return shell.Derived()
}
