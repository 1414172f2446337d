package shell

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// expansion gathers the fields that words expand to.
type expansion struct {
	fields []string
	field  strings.Builder
	open   bool
	split  bool
}

func (e *expansion) add(text string) {
	e.field.WriteString(text)
	e.open = true
}

func (e *expansion) end() {
	if e.open {
		e.fields = append(e.fields, e.field.String())
		e.field.Reset()
		e.open = false
	}
}

// addValues adds the result of an expansion, which is split unless quoted.
func (e *expansion) addValues(values []string, quoted bool) {
	for i, value := range values {
		if i > 0 {
			e.end()
		}
		for !quoted && e.split {
			at := strings.IndexAny(value, " \t\n")
			if at < 0 {
				break
			}
			if at > 0 {
				e.add(value[:at])
			}
			e.end()
			value = value[at+1:]
		}
		if value != "" || quoted {
			e.add(value)
		}
	}
}

// fields expands words as the arguments of a command. Globs are left as they are.
func (w *walker) fields(s *scope, words []*syntax.Word) []string {
	e := expansion{split: true}
	for _, word := range words {
		if word == nil {
			continue
		}
		braced := *word // a loop's body is expanded again, so the tree must not change
		if !syntax.SplitBraces(&braced) {
			w.parts(s, &e, word.Parts, false)
			e.end()
			continue
		}
		for _, parts := range w.braces(braced.Parts) {
			w.parts(s, &e, parts, false)
			e.end()
		}
	}
	return e.fields
}

// text expands a word that is not split.
func (w *walker) text(s *scope, word *syntax.Word) string {
	if word == nil {
		return ""
	}
	var e expansion
	w.parts(s, &e, word.Parts, false)
	e.end()
	return strings.Join(e.fields, " ")
}

func (w *walker) heredoc(s *scope, r *syntax.Redirect) string {
	if r.Hdoc == nil {
		return ""
	}
	if delimiter := r.Word.Lit(); delimiter == "" || strings.Contains(delimiter, `\`) {
		return r.Hdoc.Lit()
	}
	var e expansion
	w.parts(s, &e, r.Hdoc.Parts, true)
	e.end()
	return strings.Join(e.fields, " ")
}

// braces expands {a,b}. Of a sequence it keeps the two ends.
func (w *walker) braces(parts []syntax.WordPart) [][]syntax.WordPart {
	defer w.leave()
	if !w.enter() {
		return nil
	}
	words := [][]syntax.WordPart{nil}
	for _, part := range parts {
		choices := [][]syntax.WordPart{{part}}
		if brace, ok := part.(*syntax.BraceExp); ok {
			choices = nil
			for _, elem := range brace.Elems {
				choices = append(choices, w.braces(elem.Parts)...)
			}
		}
		var longer [][]syntax.WordPart
		for _, word := range words {
			for _, choice := range choices {
				if !w.spend(stepCost + 16*len(word)) {
					return nil
				}
				longer = append(longer, slices.Concat(word, choice))
			}
		}
		words = longer
	}
	return words
}

func (w *walker) parts(s *scope, e *expansion, parts []syntax.WordPart, quoted bool) {
	for i, part := range parts {
		var values []string
		switch part := part.(type) {
		case *syntax.Lit:
			text := w.literal(part.Value, quoted)
			if !quoted && !e.open && strings.HasPrefix(part.Value, "~") && (i == 0 || len(parts) > 1) {
				text = w.tilde(s, text)
			}
			if w.spend(len(text)) && text != "" {
				e.add(text)
			}
			continue
		case *syntax.SglQuoted:
			if w.spend(len(part.Value)); part.Dollar {
				e.add(unescape(part.Value))
			} else {
				e.add(part.Value)
			}
			continue
		case *syntax.DblQuoted:
			if w.parts(s, e, part.Parts, true); len(part.Parts) == 0 {
				e.add("")
			}
			continue
		default:
			values = w.dynamic(s, part)
		}
		for _, value := range values {
			if !w.spend(16 + len(value) + 16*strings.Count(value, " ")) {
				return
			}
		}
		e.addValues(values, quoted)
	}
}

// dynamic expands a part whose value depends on the shell's state.
func (w *walker) dynamic(s *scope, part syntax.WordPart) []string {
	switch part := part.(type) {
	case *syntax.ParamExp:
		return w.parameter(s, part)
	case *syntax.CmdSubst:
		return []string{strings.TrimRight(w.capture(s, part.Stmts), "\n")}
	case *syntax.ProcSubst:
		text := w.capture(s, part.Stmts)
		name := "/dev/fd/" + strconv.Itoa(63+len(w.files))
		w.setFile(name, text)
		return []string{name}
	case *syntax.ExtGlob:
		return []string{"*"}
	case *syntax.ArithmExp:
		defer w.leave()
		if w.enter() && part.X != nil {
			w.substitutionsIn(s, part.X)
		}
		return []string{"0"}
	}
	return []string{Derived()}
}

func (w *walker) capture(s *scope, stmts []*syntax.Stmt) string {
	w.captures++
	defer func() { w.captures-- }()
	return w.list(w.fork(s), stmts, "")
}

// literal removes the backslashes that quote, and keeps those of a Windows path.
func (w *walker) literal(text string, quoted bool) string {
	if !strings.Contains(text, `\`) || !quoted && (strings.Index(text, `:\`) == 1 || w.windows && text[0] != '\\') {
		return text
	}
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (!quoted || strings.IndexByte("$`\"\\\n", text[i+1]) >= 0) {
			if i++; text[i] == '\n' {
				continue
			}
		}
		out.WriteByte(text[i])
	}
	return out.String()
}

func (w *walker) tilde(s *scope, text string) string {
	end := strings.IndexAny(text+"/", `/\`)
	home := strings.Join(w.value(s, "HOME"), " ")
	switch user := text[1:end]; user {
	case "":
	case "+":
		home = s.dir
	case "-":
		home = Unknown + "OLDPWD"
	case "root":
		home = "/root"
	default:
		home = path.Dir(home) + "/" + user
	}
	return home + text[end:]
}

func (w *walker) value(s *scope, name string) []string {
	values, _ := w.lookup(s, name)
	return values
}

// lookup returns a variable's values, which stand for unknown text unless it is set.
func (w *walker) lookup(s *scope, name string) (values []string, set bool) {
	if values, ok := s.vars[name]; ok {
		return values, true
	}
	switch index, err := strconv.Atoi(name); {
	case name == "PWD":
		return []string{s.dir}, true
	case name == "OLDPWD" && s.oldDir != "":
		return []string{s.oldDir}, true
	case name == "IFS":
		return []string{" "}, true
	case In(name, "$ ! ? # RANDOM PPID"):
		return []string{"4242"}, true
	case (name == "@" || name == "*") && len(s.params) > 0:
		return s.params[1:], true
	case err == nil && index >= 0 && index < len(s.params):
		return s.params[index : index+1], true
	}
	value, known := w.Getenv(name)
	if !known {
		value = Unknown + value + name
	}
	return []string{value}, known
}

func (w *walker) parameter(s *scope, p *syntax.ParamExp) []string {
	defer w.leave()
	if !w.enter() {
		return nil
	}
	if p.Param == nil {
		w.substitutionsIn(s, p)
		return []string{Derived()}
	}
	values, set := w.lookup(s, p.Param.Value)
	if word, ok := p.Index.(*syntax.Word); ok {
		if i, err := strconv.Atoi(w.text(s, word)); err == nil && i >= 0 && i < len(values) {
			values = values[i : i+1]
		}
	}
	value := strings.Join(values, " ")
	switch {
	case p.Length:
		return []string{"0"}
	case p.Exp != nil:
		return w.operate(s, p, value, set)
	case p.Excl || p.Slice != nil || p.Repl != nil:
		w.substitutionsIn(s, p)
		return []string{Derived(value)}
	}
	return values
}

// operate applies ${name:-word} and its kin.
func (w *walker) operate(s *scope, p *syntax.ParamExp, value string, set bool) []string {
	word := w.text(s, p.Exp.Word)
	switch op := p.Exp.Op.String(); strings.TrimPrefix(op, ":") {
	case "-", "=":
		if (!set || value == "") && word != "" {
			value = word
		}
		if strings.HasSuffix(op, "=") {
			s.set(p.Param.Value, value)
		}
	case "+":
		value = word
	case "?":
	case "%", "%%", "#", "##":
		switch {
		case strings.ContainsAny(word, "*?["):
			if op[0] == '#' || strings.Contains(word, "/") {
				value = Derived(value)
			}
		case op[0] == '%':
			value = strings.TrimSuffix(value, word)
		default:
			value = strings.TrimPrefix(value, word)
		}
	default:
		value = Derived(value)
	}
	return []string{value}
}
