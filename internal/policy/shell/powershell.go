package shell

import (
	"encoding/base64"
	"errors"
	"strings"
	"unicode/utf16"
)

// looksLikePowerShell reports whether a script opens as only a PowerShell or
// cmd script would.
func looksLikePowerShell(text string) bool {
	text = strings.TrimLeft(text, " \t\r\n(&")
	word := strings.ToLower(text[:strings.IndexAny(text[:min(len(text), 40)]+" ", " \t\r\n(")])
	verb, noun, _ := strings.Cut(word, "-")
	return In(word, "iex irm iwr rd del erase ri gci") || strings.HasPrefix(word, "$env:") ||
		noun != "" && In(verb, "get set new remove clear invoke stop start restart copy move rename format add test out")
}

// windowsShell follows the script given to PowerShell, cmd or Invoke-Expression.
func (w *walker) windowsShell(c *Command, name string) string {
	script, args := c.Stdin, c.Args[1:]
	for i := 0; i < len(args); i++ {
		option, rest := strings.ToLower(args[i]), args[i+1:]
		switch {
		case In(option, "-e -ec -en -enc -encodedcommand") && len(rest) > 0:
			script, args = decodeUTF16(rest[0]), nil
		case In(option, "-f -file") && len(rest) > 0:
			script, args = c.scriptFile(rest[0]), nil
		case In(option, "-c -command /c /k //c"):
			if len(rest) > 0 && rest[0] != "-" {
				script = strings.Join(rest, " ")
			}
			args = nil
		case In(option, "-executionpolicy -ep -ex -windowstyle -w -workingdirectory"):
			i++
		case !strings.HasPrefix(option, "-") && (name != "cmd" || !strings.HasPrefix(option, "/")):
			script, args = strings.Join(args[i:], " "), nil
		}
	}
	return w.powerShell(c.child(nil), script)
}

func decodeUTF16(encoded string) string {
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return Derived(encoded)
	}
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = uint16(data[2*i]) | uint16(data[2*i+1])<<8
	}
	return Unmarked(string(utf16.Decode(units)))
}

// psReader reads the part of PowerShell and cmd that is made of commands:
// words, quotes, variables, pipes, groups and redirections. It reads the
// expression language as more words.
type psReader struct {
	*walker
	scope *scope
	text  string
}

func (w *walker) powerShell(s *scope, text string) string {
	if !w.spend(len(text)) {
		return ""
	}
	r := &psReader{w, s, text}
	return r.group(0, "")
}

// group reads statements up to a closing bracket, and returns their output.
func (r *psReader) group(closer byte, item string) string {
	defer r.leave()
	var out strings.Builder
	var words []string
	stdin := ""
	for more := r.enter(); more && r.spend(1); {
		r.text = strings.TrimLeft(r.text, " \t\r,")
		next := closer
		if r.text != "" {
			next = r.text[0]
		}
		switch {
		case next == '#':
			comment, _, _ := strings.Cut(r.text, "\n")
			r.text = r.text[len(comment):]
		case next == '&' && len(words) == 0 && !strings.HasPrefix(r.text, "&&"):
			r.text = r.text[1:] // the call operator
		case next == closer || strings.IndexByte(";\n|&)}", next) >= 0:
			result := r.statement(words, stdin)
			if words, stdin = nil, ""; next == '|' && !strings.HasPrefix(r.text, "||") {
				stdin = result
			} else {
				out.WriteString(result)
			}
			r.text, more = r.text[min(1, len(r.text)):], next != closer
		case next == '{':
			r.text = r.text[1:]
			r.scope.set("_", strings.TrimSpace(stdin+item))
			r.group('}', stdin)
		default:
			words = append(words, r.word())
		}
	}
	return out.String()
}

func (r *psReader) statement(words []string, stdin string) string {
	var args []string
	var targets [][]string
	for i := 0; i < len(words); i++ {
		if op := strings.TrimLeft(words[i], "12*"); (op == ">" || op == ">>") && i+1 < len(words) {
			targets, i = append(targets, []string{op, words[i+1]}), i+1
		} else {
			args = append(args, words[i])
		}
	}
	if len(args) == 0 || !r.spend(stepCost+len(stdin)) {
		return ""
	}
	if name, assigns := strings.CutPrefix(args[0], "="); assigns {
		r.scope.set(name, strings.TrimSpace(r.statement(args[1:], "")))
		return ""
	}
	out := strings.Join(args, " ")
	if value, isValue := strings.CutPrefix(out, "\x00"); isValue {
		out = strings.ReplaceAll(value, "\x00", "")
	}
	if !strings.HasPrefix(args[0], "\x00") || len(args) > 1 && Known(args[0]) {
		for i := range args {
			args[i] = strings.TrimPrefix(args[i], "\x00")
		}
		out = r.run(r.command(r.scope, args, stdin))
	}
	for _, target := range targets {
		target[1] = strings.TrimPrefix(target[1], "\x00")
		r.Run(r.command(r.scope, target, out))
	}
	return out
}

// word reads one word. A word that is a value, and so no program's name,
// starts with a NUL; the start of an assignment comes back as "=name".
func (r *psReader) word() string {
	var out strings.Builder
	if strings.IndexByte(`$"'([@`, r.text[0]) >= 0 {
		out.WriteByte(0)
	}
	if op := strings.TrimLeft(r.text, "12*"); strings.HasPrefix(op, ">") {
		word := r.text[:len(r.text)-len(strings.TrimLeft(op, ">"))]
		if r.text = r.text[len(word):]; strings.HasPrefix(r.text, "&") {
			r.text = strings.TrimLeft(r.text, "&12")
			return "-"
		}
		return word
	}
	if r.text[0] == '~' {
		out.WriteString(r.variable("HOME"))
		r.text = r.text[1:]
	}
	for quote := byte(0); r.spend(1); {
		if r.text == "" && quote != 0 {
			r.Unreadable(errors.New("a quote is not closed"))
		}
		if r.text == "" || quote == 0 && strings.IndexByte(" \t\r\n,;|&){}>", r.text[0]) >= 0 {
			break
		}
		c := r.text[0]
		switch r.text = r.text[1:]; {
		case c == quote && c != 0:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote == '\'':
			out.WriteByte(c)
		case (c == '`' || c == '^') && r.text != "":
			out.WriteString(strings.Trim(r.text[:1], "\r\n"))
			r.text = r.text[1:]
		case c == '(' && quote == 0, c == '$' && strings.HasPrefix(r.text, "("):
			r.text = r.text[strings.IndexByte("($", c):]
			if method := out.String(); strings.HasSuffix(strings.ToLower(method[max(0, len(method)-20):]), ".downloadstring") {
				r.group(')', "")
				return "\x00" + Derived(Fetched)
			}
			out.WriteString(strings.TrimSpace(r.group(')', "")))
		case c == '$' || c == '%':
			value, assigned := r.expand(c, out.Len() == 1 && quote == 0)
			if assigned {
				return value
			}
			out.WriteString(value)
		default:
			out.WriteByte(c)
		}
	}
	return out.String()
}

// expand reads the rest of $name, $env:NAME, ${name} or %NAME%.
func (r *psReader) expand(sigil byte, mayAssign bool) (value string, assigned bool) {
	body, braced := strings.CutPrefix(r.text, "{")
	rest := strings.TrimLeft(body, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_:")
	name := strings.TrimPrefix(strings.ToUpper(body[:len(body)-len(rest)]), "ENV:")
	if name == "" || sigil == '%' && !strings.HasPrefix(rest, "%") {
		return string(sigil), false
	}
	if r.text = rest; sigil == '%' || braced && rest != "" {
		r.text = rest[1:]
	}
	if after, ok := strings.CutPrefix(strings.TrimLeft(r.text, " "), "="); ok && mayAssign {
		r.text = after
		return "=" + name, true
	}
	return r.variable(name), false
}

func (r *psReader) variable(name string) string {
	switch name {
	case "NULL":
		return "/dev/null"
	case "TRUE", "FALSE":
		return strings.ToLower(name)
	}
	value := strings.Join(r.value(r.scope, name), " ")
	r.spend(len(value))
	return value
}
