package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// list follows statements one level down, and returns their output.
func (w *walker) list(s *scope, stmts []*syntax.Stmt, stdin string) string {
	defer w.leave()
	if !w.enter() {
		return ""
	}
	var out strings.Builder
	for _, stmt := range stmts {
		out.WriteString(w.stmt(s, stmt, stdin))
	}
	return out.String()
}

func (w *walker) stmt(s *scope, stmt *syntax.Stmt, stdin string) string {
	if stmt == nil || !w.spend(stepCost+len(stdin)+(stepCost+len(s.dir))*len(stmt.Redirs)) {
		return ""
	}
	type output struct {
		target            string
		appends, isStdout bool
	}
	var outputs []output
	before, captured := s.dir, 0
	for _, r := range stmt.Redirs {
		switch op := r.Op.String(); r.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			stdin = w.heredoc(s, r)
		case syntax.WordHdoc:
			stdin = w.text(s, r.Word) + "\n"
		case syntax.RdrIn:
			stdin = w.Run(w.command(s, []string{"<", w.text(s, r.Word)}, ""))
		default:
			target := w.text(s, r.Word)
			if strings.HasSuffix(op, "&") && (strings.Trim(target, "0123456789-") == "" || !Known(target)) {
				continue
			}
			o := output{target, strings.Contains(op, ">>") || op == "<>", r.N == nil || r.N.Value == "1"}
			if outputs = append(outputs, o); o.isStdout {
				captured = 1
			}
		}
	}
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok && stmt.Background && len(call.Args) == 1 && slices.Contains(w.calling, call.Args[0].Lit()) {
		w.Unreadable(ErrForkBomb)
	}
	w.captures += captured
	out := w.compound(s, stmt.Cmd, stdin)
	w.captures -= captured
	for _, o := range outputs {
		c := w.command(s, []string{">", o.target}, Derived())
		if c.Dir = before; o.isStdout {
			c.Stdin = out
		}
		text := c.Stdin
		if o.appends {
			earlier, _ := c.File(o.target)
			c.Args[0], text = ">>", earlier+text
		}
		if !w.spend(len(c.Stdin)) {
			break
		}
		w.Run(c)
		c.SetFile(o.target, text)
	}
	if stmt.Cmd == nil && captured == 0 {
		return stdin // $(<file)
	} else if captured > 0 {
		return ""
	}
	return out
}

func (w *walker) command(s *scope, args []string, stdin string) *Command {
	return &Command{Args: args, Dir: s.dir, Stdin: stdin, Captured: w.captures > 0, Host: s.host, walker: w, scope: s}
}

func (w *walker) compound(s *scope, cmd syntax.Command, stdin string) string {
	switch cmd := cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		return w.call(s, cmd, stdin)
	case *syntax.BinaryCmd:
		return w.chain(s, cmd, stdin)
	case *syntax.Block:
		return w.list(s, cmd.Stmts, stdin)
	case *syntax.Subshell:
		return w.list(w.fork(s), cmd.Stmts, stdin)
	case *syntax.IfClause:
		var branches [][]*syntax.Stmt
		for clause := cmd; clause != nil; clause = clause.Else {
			w.list(s, clause.Cond, stdin)
			branches = append(branches, clause.Then)
		}
		return w.branches(s, branches, stdin)
	case *syntax.CaseClause:
		w.text(s, cmd.Word)
		var branches [][]*syntax.Stmt
		for _, item := range cmd.Items {
			w.fields(s, item.Patterns)
			branches = append(branches, item.Stmts)
		}
		return w.branches(s, branches, stdin)
	case *syntax.WhileClause:
		w.list(s, cmd.Cond, stdin)
		return w.list(s, cmd.Do, stdin)
	case *syntax.ForClause:
		return w.loop(s, cmd, stdin)
	case *syntax.FuncDecl:
		w.declare(s, cmd)
	case *syntax.DeclClause:
		for _, a := range cmd.Args {
			w.assign(s, a)
		}
	case *syntax.TimeClause:
		return w.list(s, []*syntax.Stmt{cmd.Stmt}, stdin)
	case *syntax.CoprocClause:
		w.list(w.fork(s), []*syntax.Stmt{cmd.Stmt}, "")
	default:
		w.substitutionsIn(s, cmd)
	}
	return ""
}

func isPipe(cmd *syntax.BinaryCmd) bool { return cmd.Op == syntax.Pipe || cmd.Op == syntax.PipeAll }

// chain follows a pipeline or an and-or list. The parser nests those to the
// left, which is no depth to a reader, so they are flattened.
func (w *walker) chain(s *scope, cmd *syntax.BinaryCmd, stdin string) string {
	links := []*syntax.BinaryCmd{cmd}
	for {
		left := links[len(links)-1].X
		inner, ok := left.Cmd.(*syntax.BinaryCmd)
		if !ok || isPipe(inner) != isPipe(cmd) || len(left.Redirs) > 0 {
			break
		}
		links = append(links, inner)
	}
	slices.Reverse(links)
	if isPipe(cmd) {
		for _, link := range links {
			stage := link.X
			if link != links[0] {
				stage = link.X.Cmd.(*syntax.BinaryCmd).Y
			}
			w.captures++
			stdin = w.stmt(w.fork(s), stage, stdin)
			w.captures--
		}
		return w.stmt(w.fork(s), cmd.Y, stdin)
	}
	var out strings.Builder
	out.WriteString(w.stmt(s, links[0].X, stdin))
	for _, link := range links {
		if link.Op == syntax.AndStmt {
			out.WriteString(w.stmt(s, link.Y, stdin))
			continue
		}
		dir := s.dir // `cd a || cd b` is taken to end in a
		out.WriteString(w.branches(s, [][]*syntax.Stmt{{link.Y}}, stdin))
		s.dir = dir
	}
	return out.String()
}

// branches follows alternatives. A variable that they leave with different
// values becomes unknown.
func (w *walker) branches(s *scope, branches [][]*syntax.Stmt, stdin string) string {
	var out strings.Builder
	start := w.fork(s)
	for _, stmts := range branches {
		branch := w.fork(start)
		out.WriteString(w.list(branch, stmts, stdin))
		for name, values := range branch.vars {
			other := s.vars[name]
			switch {
			case slices.Equal(values, start.vars[name]):
			case strings.Join(other, "") == "" || slices.Equal(other, values):
				s.set(name, values...)
			default:
				s.set(name, Derived(slices.Concat(other, values)...))
			}
		}
		if branch.dir != start.dir {
			s.dir = branch.dir
		}
		if len(branch.funcs) > len(s.funcs) {
			s.funcs = branch.funcs
		}
	}
	return out.String()
}

func (w *walker) loop(s *scope, cmd *syntax.ForClause, stdin string) string {
	iter, ok := cmd.Loop.(*syntax.WordIter)
	if !ok {
		w.substitutionsIn(s, cmd.Loop)
		return w.list(s, cmd.Do, stdin)
	}
	items := w.fields(s, iter.Items)
	if !iter.InPos.IsValid() {
		items, _ = w.lookup(s, "@")
	}
	if len(items) == 0 {
		items = []string{Derived()}
	}
	var out strings.Builder
	for _, item := range items {
		s.set(iter.Name.Value, item)
		out.WriteString(w.list(s, cmd.Do, stdin))
	}
	return out.String()
}

// declare notes a function. Its body is judged where it is called.
func (w *walker) declare(s *scope, decl *syntax.FuncDecl) {
	if decl.Name == nil { // zsh runs a nameless function at once
		w.list(s, []*syntax.Stmt{decl.Body}, "")
		return
	}
	if s.funcs == nil {
		s.funcs = map[string]*syntax.Stmt{}
	}
	s.funcs[decl.Name.Value] = decl.Body
}

func (w *walker) callFunction(c *Command, body *syntax.Stmt) string {
	name, s := c.Args[0], c.scope
	if slices.Contains(w.calling, name) {
		if len(c.Args) == 1 && c.Captured {
			w.Unreadable(ErrForkBomb)
		}
		// One more round is followed, to see what the new arguments do.
		if first := slices.Index(w.calling, name); slices.Contains(w.calling[first+1:], name) {
			return Derived()
		}
	}
	params := s.params
	s.params, w.calling = c.Args, append(w.calling, name)
	out := w.list(s, []*syntax.Stmt{body}, c.Stdin)
	s.params, w.calling = params, w.calling[:len(w.calling)-1]
	return out
}

func (w *walker) assign(s *scope, a *syntax.Assign) {
	if a.Name == nil {
		if name, value, ok := strings.Cut(w.text(s, a.Value), "="); ok {
			s.set(name, value)
		}
		return
	}
	name := a.Name.Value
	var values []string
	switch {
	case a.Naked:
		return
	case a.Array != nil:
		if a.Append {
			values = slices.Clone(s.vars[name])
		}
		for _, elem := range a.Array.Elems {
			values = append(values, w.fields(s, []*syntax.Word{elem.Value})...)
		}
	case a.Index != nil:
		w.substitutionsIn(s, a.Index)
		values = append(slices.Clone(s.vars[name]), w.text(s, a.Value))
	case a.Append:
		earlier, _ := w.lookup(s, name)
		values = []string{strings.Join(earlier, " ") + w.text(s, a.Value)}
	default:
		values = []string{w.text(s, a.Value)}
	}
	w.spend(16 * len(values))
	s.set(name, values...)
}

func (w *walker) call(s *scope, call *syntax.CallExpr, stdin string) string {
	args := w.fields(s, call.Args)
	if len(args) == 0 {
		for _, a := range call.Assigns {
			w.assign(s, a)
		}
		return ""
	}
	c := w.command(s, args, stdin)
	for _, a := range call.Assigns {
		c.setenv(a.Name.Value, w.text(s, a.Value))
	}
	if body := s.funcs[args[0]]; body != nil {
		return w.callFunction(c, body)
	}
	return w.run(c)
}

// substitutionsIn follows the commands inside a node whose value is of no interest.
func (w *walker) substitutionsIn(s *scope, node syntax.Node) {
	depth := 0
	syntax.Walk(node, func(n syntax.Node) bool {
		switch n := n.(type) {
		case nil:
			depth--
			return true
		case *syntax.Word:
			w.text(s, n)
			return false
		}
		if depth++; depth > 4*MaxDepth {
			w.stop(errTooDeep())
		}
		return !w.stopped
	})
}
