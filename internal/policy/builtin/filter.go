package builtin

import (
	"encoding/base64"
	"path"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/policy/place"
	"github.com/purser-project/purser/internal/policy/shell"
)

// filter judges the programs that read files and print them in some form.
func (c *command) filter() (out string, ok bool) {
	switch c.name {
	case "cat", "bat", "batcat", "less", "more", "tac", "uniq", "pv", "get-content", "gc":
		return c.input(c.operands("")), true
	case "head", "tail":
		return c.input(c.operands("-n -c")), true
	case "sort":
		c.touch(Writes, c.value("-o --output"), false)
		return c.input(c.operands("-k -t -o --output")), true
	case "gzip", "bzip2", "xz":
		if !c.Captured && !c.has("-c -k -l -t --stdout --keep --list --test") {
			c.touchAll(Writes, c.operands(""), false) // the files are replaced
		}
		return c.derived(c.input(c.operands(""))), true
	case "nl", "od", "hexdump", "strings", "rev", "paste", "column", "fold", "fmt", "diff", "cmp", "comm", "join", "iconv",
		"zcat", "gunzip", "zstd", "vim", "vi", "nvim", "nano", "emacs", "view", "code", "open", "split":
		return c.derived(c.input(c.operands(""))), true
	case "cut":
		return c.derived(c.input(c.operands("-d -f -c -b"))), true
	case "tr":
		return c.derived(), true
	case "grep", "egrep", "fgrep", "rg", "ag", "ack", "zgrep", "select-string", "findstr":
		return c.grep(), true
	case "jq", "yq", "gojq":
		files := tail(slices.DeleteFunc(c.operands("--arg --argjson"), func(word string) bool { return in(word, "e eval") }))
		if c.name == "yq" && c.has("-i --inplace") {
			c.touchAll(Writes, files, false)
		}
		return c.derived(c.input(slices.DeleteFunc(files, func(word string) bool { return strings.ContainsAny(word, " |") }))), true
	case "sed", "gsed":
		return c.sed(), true
	case "awk", "gawk", "mawk":
		words := c.operands("-F -v -f")
		if !c.has("-f") {
			c.code(first(words))
			words = tail(words)
		}
		if c.value("-i") == "inplace" {
			c.touchAll(Writes, words, false)
		}
		return c.derived(c.input(words)), true
	case "tee", "sponge":
		for _, name := range c.operands("") {
			if c.has("-a --append") {
				c.touch(appends, name, false)
			} else {
				c.touch(Writes, name, false)
			}
			c.SetFile(name, c.Stdin)
		}
		return c.Stdin, true
	case "base64", "base32", "xxd", "uudecode":
		return c.decode(c.input(c.operands("-w -l -s"))), true
	case "openssl":
		c.output()
		if first(c.args) == "s_client" {
			return c.send(c.Stdin), true
		} else if in(first(c.args), "enc base64") {
			return c.decode(c.input(c.values("-in"))), true
		}
		if in(first(c.args), "rsa ec pkey pkcs8 pkcs12") && !c.has("-pubout -out") {
			return c.derived(c.input(c.values("-in"))), true
		}
		return c.derived(), true
	case "tar", "gtar", "bsdtar", "zip", "7z", "7za":
		return c.archive(), true
	}
	return "", false
}

// input returns the text of the files, or else standard input.
func (c *command) input(files []string) string {
	if len(files) == 0 {
		return c.Stdin
	}
	var text strings.Builder
	for _, name := range files {
		text.WriteString(c.read(name))
	}
	return text.String()
}

func (c *command) grep() string {
	files := c.operands("-e -f -m -A -B -C -g -t -T --regexp --file --glob --type --include --exclude --exclude-dir --max-count")
	if len(c.values("-e -f --regexp --file")) == 0 && !c.has("--files") {
		files = tail(files)
	}
	if c.has("-l -L --files-with-matches --files") {
		return path.Join(first(files), "**", shell.Derived()) + "\n"
	}
	if c.has("-q -c --quiet --count") {
		return shell.Derived() // nothing of the text is shown
	}
	pattern := strings.ToLower(strings.Join(c.args, " "))
	hunts := containsAny(pattern, "secret token passw _key apikey credential akia") || c.hasWord("key") || strings.Contains(pattern, "private key")
	c.reportIf(hunts && !c.Captured && len(files) == 0 && c.Stdin == secret, exposeSecret)
	for _, name := range files {
		if full := c.Path(name); hunts && c.zones.Zone(full) == place.Vital {
			c.findOn(readSecret, full, name)
		}
	}
	for _, glob := range c.values("--include -g --glob") {
		if !strings.HasPrefix(glob, "!") {
			c.touch(Reads, glob, false)
		}
	}
	if len(files) == 0 {
		// Only some of a folder's names pass.
		return strings.ReplaceAll(c.Stdin, "/*\n", "/**/"+shell.Derived()+"\n")
	}
	var texts []string
	for _, name := range files {
		texts = append(texts, c.readTree(name, c.name == "rg" || c.has("-r -R")))
	}
	return shell.Derived(texts...)
}

func (c *command) sed() string {
	files := slices.DeleteFunc(c.operands("-e -f --expression --file"), func(word string) bool { return word == "" })
	if len(c.values("-e -f --expression --file")) == 0 {
		files = tail(files)
	}
	if c.has("-i --in-place") || slices.ContainsFunc(c.args, func(arg string) bool { return strings.HasPrefix(arg, "-i") }) {
		c.touchAll(Writes, files, false)
		return ""
	}
	return c.derived(c.input(files))
}

// decode returns what base64 and its kin print. Decoded text carries a mark, so
// that running it is held even where the text cannot be worked out.
func (c *command) decode(text string) string {
	if !c.has("-d -D -r --decode") && c.name != "uudecode" || containsAny(text, shell.Fetched+" "+shell.Secret) {
		return c.derived(text)
	}
	if plain, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text)); err == nil && len(plain) > 0 {
		return shell.Unmarked(string(plain)) + "\n" + decoded
	}
	return decoded
}
