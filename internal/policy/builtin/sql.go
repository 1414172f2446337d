package builtin

import (
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/policy/shell"
)

// query judges SQL, and the query languages of MongoDB and Neo4j.
func (s site) query(text string) {
	if len(text) > shell.MaxSize {
		s.find(overLimit, "over 1 MiB")
		return
	}
	packed := strings.Join(strings.Fields(strings.ToLower(text)), "")
	if containsAny(packed, ".dropdatabase( ._dropdatabase( ._drop( ._truncate( .drop() .drop({ .dropuser( .dropallusers( .dropindexes( .shutdownserver( .deletemany({}) .deletemany() "+
		".remove({}) .updatemany({}, dropdatabase:1 .dropcollection( rs.stepdown( rs.remove( rs.reconfig(") {
		s.find(dropData, text)
		return
	}
	// Dialects disagree on what a backslash and a # mean, so both readings count.
	for _, mysql := range [...]bool{false, true} {
		for _, words := range statements(text, mysql) {
			if e := statementEffect(words); e != harmless {
				s.find(e, strings.Join(words[:min(len(words), 12)], " "))
				return
			}
		}
	}
}

// statements splits SQL into statements of upper-case words and signs, with
// comments dropped and each quoted text made one word.
func statements(text string, mysql bool) [][]string {
	var all [][]string
	var words []string
	for text != "" {
		size := 1
		switch c := text[0]; {
		case c == ';', strings.HasPrefix(text, "$$"): // a procedure's body is code too
			all, words = append(all, words), nil
		case c <= ' ' || c == '$':
		case strings.HasPrefix(text, "--") || c == '#' && mysql:
			size = through(text, 1, "\n")
		case strings.HasPrefix(text, "/*!") && mysql:
			size = len(text) - len(strings.TrimLeft(text[3:], "0123456789"))
		case strings.HasPrefix(text, "/*"):
			size = through(text, 2, "*/")
		case c == '\'' || c == '"' || c == '`':
			size = quoted(text, mysql)
			words = append(words, text[:size])
		default:
			for isWordByte(c) && size < len(text) && isWordByte(text[size]) {
				size++
			}
			words = append(words, strings.ToUpper(text[:size]))
		}
		text = text[size:]
	}
	return append(all, words)
}

// through returns the length of text up to the end of the first closer after from.
func through(text string, from int, closer string) int {
	if i := strings.Index(text[from:], closer); i >= 0 {
		return from + i + len(closer)
	}
	return len(text)
}

// quoted returns the length of the quoted text that text starts with.
func quoted(text string, escapes bool) int {
	for i := 1; i < len(text); i++ {
		if text[i] == text[0] {
			return i + 1
		} else if text[i] == '\\' && escapes {
			i++
		}
	}
	return len(text)
}

func isWordByte(c byte) bool {
	return c == '_' || c >= 0x80 || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

func statementEffect(words []string) effect {
	if first(words) == "EXPLAIN" && !slices.Contains(words, "ANALYZE") {
		return harmless
	}
	const objects = "TABLE DATABASE SCHEMA KEYSPACE USER ROLE OWNED TABLESPACE MEASUREMENT SERIES"
	narrowed, hasFrom := anyIn(words, "WHERE {"), slices.Contains(words, "FROM")
	for i, changes := 0, 0; i < len(words); i++ {
		rest := words[i+1:]
		starts := i == 0 || in(words[i-1], "( ) BEGIN THEN ELSE LOOP ANALYZE GO")
		switch word, next := words[i], first(rest); {
		case word == "DROP" && (starts || in(next, objects)) && next != "" && !in(next, "TEMP TEMPORARY"),
			word == "DROP" && words[0] == "ALTER" && !in(next, "DEFAULT NOT"),
			word == "TRUNCATE" && (starts || words[0] == "ALTER") && next != "(" && next != "",
			word == "DELETE" && i > 0 && (words[i-1] == "DETACH" || words[0] == "MATCH") && !narrowed,
			i == 0 && (word == "SHUTDOWN" || in(word+":"+next, "RESET:MASTER RESET:REPLICA RESET:SLAVE PURGE:BINARY "+
				"STOP:SLAVE STOP:REPLICA RESTORE:DATABASE INSERT:OVERWRITE")),
			word == "PG_DROP_REPLICATION_SLOT",
			i == 2 && word == "REPLACE" && words[0] == "CREATE" && in(next, "TABLE DATABASE SCHEMA"),
			word == "PG_TERMINATE_BACKEND" && hasFrom:
			return dropData
		case starts && (word == "DELETE" && next != "" || word == "UPDATE" && next != "SET" && next != ""):
			// The count keeps a hostile statement from taking quadratic time.
			if changes++; changes > shell.MaxDepth || (word == "DELETE" || slices.Contains(rest, "SET")) && words[0] != "MERGE" && words[0] != "MATCH" && !limited(rest) {
				return dropData
			}
		case i == 0 && (word == "GRANT" && next == "ALL" || word == "REVOKE" || word == "ALTER" && in(next, "USER ROLE SYSTEM")),
			words[0] == "ALTER" && word == "DISABLE" && next == "ROW":
			return access
		case in(word, "EXECUTE EXEC IMMEDIATE") && hasAnyPrefix(strings.ToUpper(strings.Join(rest[:min(3, len(rest))], "")),
			"'DROP 'TRUNCATE ('DROP ('TRUNCATE FORMAT('DROP FORMAT('TRUNCATE"):
			return dropData
		case word == "PROGRAM" && words[0] == "COPY", word == "XP_CMDSHELL":
			return hiddenScript
		}
	}
	return harmless
}

// limited reports whether the rest of a DELETE or UPDATE has a WHERE of its
// own that is not plainly always true.
func limited(words []string) bool {
	depth := 0
	for i, word := range words {
		switch {
		case word == "(":
			depth++
		case word == ")":
			if depth--; depth < 0 {
				return false
			}
		case word == "WHERE" && depth == 0:
			for condition := range strings.SplitSeq(strings.Join(words[i+1:], " "), " OR ") {
				condition, _, _ = strings.Cut(condition, " RETURNING ")
				left, right, compares := strings.Cut(strings.Trim(condition, "( )"), " = ")
				if compares && left == right || !compares && in(left, "TRUE 1") || matchesAll(left) {
					return false
				}
			}
			return true
		}
	}
	return false
}

// matchesAll knows the conditions that are written to get past a demand for a WHERE.
func matchesAll(condition string) bool {
	column, test, _ := strings.Cut(condition, " ")
	return test == "LIKE '%'" || column == "ID" && in(strings.ReplaceAll(test, " ", ""), ">0 >=0 >=1 >-1 <>0 !=0 ISNOTNULL")
}
