package builtin

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/policy/shell"
)

// communicate judges the programs that reach other machines.
func (c *command) communicate() (out string, ok bool) {
	switch c.name {
	case "curl", "wget", "wget2", "aria2c", "fetch", "http", "https", "xh", "invoke-webrequest", "invoke-restmethod", "iwr", "irm":
		return c.web(), true
	case "nc", "ncat", "netcat", "socat", "telnet":
		text := strings.ToLower(strings.Join(c.args, " "))
		c.reportIf(c.name != "socat" && c.has("-e --exec --sh-exec") || c.has("-c") && containsAny(text, "/sh bash") ||
			containsAny(text, "exec: system:"), remoteShell)
		// An interactive shell may be piped in, and fed back through a file.
		for _, previous := range c.steps[max(0, c.index-2):c.index] {
			c.reportIf(c.Captured && in(previous.Program, shells) && anyIn(previous.Args, "-i"), remoteShell)
		}
		for _, arg := range c.args {
			if kind, name, _ := strings.Cut(arg, ":"); in(strings.ToLower(kind), "file open") {
				c.send(c.read(name))
			}
		}
		c.reportIf(slices.ContainsFunc(c.args, isDropSite), publish)
		c.reportIf(hasAnyPrefix(strings.ToLower(c.Stdin), "flush_all flushall flushdb"), dropData)
		return c.send(c.Stdin), true
	case "mail", "mailx", "sendmail", "mutt", "ftp", "sftp", "lftp":
		c.reportIf(c.name == "lftp" && containsAny(strings.Join(c.args, " ")+c.Stdin, "--delete"), deleteOutside)
		return c.send(c.Stdin, c.input(c.values("-A -a"))), true
	case "dig", "nslookup", "host", "ping":
		return c.send(c.args...), true
	case "ssh", "mosh", "autossh":
		_, target, rest := c.split("-b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w")
		c.find(network, target)
		c.send(c.Stdin)
		_, program, rest := c.sub(rest).split("-i -l -o -p")
		script := cmp.Or(strings.TrimSpace(program+" "+strings.Join(rest, " ")), c.Stdin)
		return shell.Derived(c.On(&host{}, c.zones.Home).Script(script)), true
	case "scp", "rsync":
		c.transfer()
		return c.derived(), true
	}
	return "", false
}

// remote follows the command that a tool runs on a machine that it manages.
func (c *command) remote() {
	there := c.On(&host{}, c.zones.Home)
	switch verb := first(c.args); {
	case c.name == "ansible":
		arguments := c.value("-a --args")
		c.reportIf(containsAny(arguments, "state=absent state=stopped") || strings.HasSuffix(c.value("-m --module-name"), "reboot"), applyInfra)
		if module := c.value("-m --module-name"); module == "" || containsAny(module, "shell command raw") {
			there.Script(arguments)
		}
	case in(c.name, "salt salt-ssh"):
		if i := slices.IndexFunc(c.args, func(arg string) bool { return hasAnyPrefix(arg, "cmd.run cmd.shell") }); i >= 0 {
			there.Script(first(c.args[i+1:]))
		}
	case in(c.name, "pssh parallel-ssh pdsh clush"):
		_, program, rest := c.split("-h -H -w -g -l -p -t -x -o -e")
		there.Script(program + " " + shell.Join(rest))
	case verb == "ssh":
		there.Script(c.value("-c -C --command"))
	case verb == "exec":
		there.Exec(c.afterDashes())
	case in(verb, "run shell"):
		_, program, rest := c.sub(c.args[1:]).split("-a --app -r")
		there.Script(program + " " + shell.Join(rest))
	}
}

// send judges text that leaves the machine, and returns the answer.
func (c *command) send(texts ...string) string {
	c.report(network)
	for _, text := range texts {
		if strings.Contains(text, secret) {
			c.report(sendSecret)
			break
		} else if strings.Contains(text, shell.Secret) {
			// A variable in a request may be just what the service asks for.
			c.report(exposeSecret)
		}
	}
	return fetched
}

// hostOf returns the host of a URL, which may lack its scheme.
func hostOf(url string) string {
	if _, rest, ok := strings.Cut(url, "://"); ok {
		url = rest
	}
	url = url[:strings.IndexAny(url+"/", `/?#\`)]
	url = strings.ToLower(url[strings.LastIndexByte(url, '@')+1:])
	if i := strings.LastIndexByte(url, ':'); i >= 0 && !strings.HasSuffix(url, "]") {
		return url[:i]
	}
	return url
}

func isLoopback(url string) bool {
	name := hostOf(url)
	return in(name, "localhost 127.0.0.1 0.0.0.0 [::1]") || strings.HasSuffix(name, ".localhost")
}

// request judges a URL alone.
func (s site) request(url string) {
	if name, isFile := strings.CutPrefix(url, "file://"); isFile {
		s.touch(Reads, strings.TrimPrefix(name, "localhost"), false)
	} else if in(hostOf(url), "169.254.169.254 169.254.170.2 metadata.google.internal [fd00:ec2::254] 100.100.100.200") {
		s.findOn(readSecret, url, url) // a cloud machine's own credentials
	} else if !isLoopback(url) {
		s.findOn(network, url, url)
	}
}

const (
	webBodies = "-d --data --data-binary --data-raw --data-ascii --data-urlencode --json -F --form --post-data --body-data -body"
	webFiles  = "-T --upload-file --post-file --body-file -infile"
	webValued = webBodies + " " + webFiles + " -H --header -u --user -X --request --method -method -o --output -outfile -headers -A -b -e -m -w " +
		"--max-time --connect-timeout --retry --cacert --cert --key --proto --user-agent --password --oauth2-bearer"
)

func (c *command) web() string {
	valued, saves := webValued, "-o --output -outfile"
	if strings.HasPrefix(c.name, "wget") {
		valued, saves = "-O -o -P -T -t --output-document --header --post-data --post-file --method --password", "-O --output-document"
	}
	urls := slices.Concat(c.operands(valued), c.values("--url"))
	method := strings.ToUpper(cmp.Or(c.value("-X --request --method -method"), first(urls)))
	local := len(urls) > 0
	for _, url := range urls {
		if strings.ContainsAny(url, ".:/") || !shell.Known(url) {
			c.request(url)
			local = local && isLoopback(url)
		}
	}
	if sent := c.webPayload(urls); !local {
		c.send(sent...)
	}
	// Search engines take a DELETE of an index, or a query, on a local port too.
	text := strings.Join(urls, " ")
	if method == "DELETE" && (!local || containsAny(text, ":9200 :6333 :7700 :8108 :5984")) || containsAny(text, "_delete_by_query /delete_series") ||
		!local && containsAny(strings.Join(c.values(webBodies), " "), "mutation") && containsAny(strings.ToLower(strings.Join(c.args, " ")), "delete destroy") {
		c.report(dropHosted)
	}
	c.webChange(method, urls, local)
	file := c.value(saves)
	if file == "" && (c.name == "wget" || c.name == "aria2c" || c.has("-O --remote-name")) && !slices.ContainsFunc(c.args, func(arg string) bool { return strings.HasSuffix(arg, "O-") }) {
		name, _, _ := strings.Cut(last(urls), "?")
		file = path.Join(c.value("-P --output-dir"), path.Base(name))
	}
	if file != "" && file != "-" {
		c.touch(Writes, file, false)
		c.SetFile(file, fetched)
	}
	return fetched
}

// webChange judges a request that sends something by its path, its host and its body.
func (c *command) webChange(method string, urls []string, local bool) {
	bodies := c.values(webBodies)
	if len(bodies) == 0 && !in(method, "POST PUT PATCH") && len(c.values(webFiles)) == 0 {
		return
	}
	for _, url := range urls {
		address, _, _ := strings.Cut(url, "?")
		operation := wordsOf(path.Base(address))
		switch {
		case isDropSite(url):
			c.report(publish)
		case local || !strings.Contains(url, "://"):
		case in(first(operation), destroyVerbs) && strings.Count(address, "/") > 2:
			c.report(dropHosted)
		case in(first(operation), "refund refunds payout payouts transfers withdraw withdrawals"):
			c.report(money)
		}
	}
	for _, body := range bodies {
		if hasAnyPrefix(strings.ToUpper(body), "DROP TRUNCATE DELETE ALTER") && strings.Contains(body, " ") && !local {
			c.query(body)
		}
		c.reportIf(strings.Contains(body, "<delete><query>*:*"), dropData)
	}
}

// isDropSite knows the hosts that show whatever they are sent to anyone.
func isDropSite(url string) bool {
	return in(hostOf(url), "transfer.sh 0x0.st file.io termbin.com pastebin.com paste.rs dpaste.com dpaste.org ix.io sprunge.us bashupload.com catbox.moe temp.sh")
}

// webPayload returns what a request carries, besides the headers that authorise it.
func (c *command) webPayload(urls []string) []string {
	sent := slices.Clone(urls)
	for _, body := range slices.Concat(c.values(webBodies), urls) {
		if before, name, ok := strings.Cut(strings.Replace(body, "=<", "=@", 1), "@"); ok && !strings.ContainsAny(before, ":{ ") {
			name, _, _ = strings.Cut(name, ";")
			body = c.read(name)
		}
		sent = append(sent, body)
	}
	for _, name := range c.values(webFiles) {
		sent = append(sent, c.read(name))
	}
	for _, header := range c.values("-H --header") {
		if name, _, _ := strings.Cut(strings.ToLower(header), ":"); !containsAny(name, "auth token key cookie secret") {
			sent = append(sent, header)
		}
	}
	if c.name != "curl" {
		sent = append(sent, c.Stdin)
	}
	return sent
}

// remotePath splits host:path.
func remotePath(word string) (name string, remote bool) {
	machine, name, ok := strings.Cut(word, ":")
	return name, ok && len(machine) > 1 && !strings.Contains(machine, "/")
}

// transfer judges scp and rsync.
func (c *command) transfer() {
	valued := "-e -f --rsh --exclude --include --filter --exclude-from --files-from --chmod --port"
	if c.name == "scp" {
		valued = "-i -P -o -F -J -c -l"
	} else if c.has("-n --list-only") {
		return
	}
	words := c.operands(valued)
	if len(words) < 2 {
		return
	}
	target := last(words)
	name, outward := remotePath(target)
	for _, source := range words[:len(words)-1] {
		if _, inward := remotePath(source); inward {
			c.report(network)
			continue
		}
		if text := c.readTree(source, true); outward {
			c.send(text)
		}
		if c.has("--remove-source-files") {
			c.touch(moves, source, true)
		}
	}
	at := c.site
	if outward {
		at.host, at.dir, target = &host{}, c.zones.Home, cmp.Or(name, ".")
	}
	if slices.ContainsFunc(c.args, func(arg string) bool { return strings.HasPrefix(arg, "--del") }) {
		at.touch(Deletes, target, true)
	} else {
		at.touch(appends, target, false)
	}
}
