package redact

import (
	"bytes"
	"encoding/base64"
	"strings"
)

const (
	maxUserinfo = 512
	maxCommand  = 512 // how far before an option its program is sought
)

// url finds the password in the URL whose authority starts at from.
func (sc *scanner) url(from int) {
	s := clip(sc.s, from+maxUserinfo)
	sep := from
	for sep < len(s) && !is(s[sep], wordStop) && !oneOf(s[sep], ":/?#[") {
		sep++
	}
	if at(s, sep) != ':' {
		return
	}
	// People leave @ / ? # unescaped in passwords. So the last @ before the path
	// ends it, and a slash before any @ is part of it unless it follows a port.
	port := skip(s, sep+1, digit)
	if port > sep+1 && oneOf(at(s, port), "/?#,") {
		return
	}
	end := 0
	for i := sep + 1; i < len(s) && !is(s[i], wordStop) && !hasPrefix(s[i:], "://"); i++ {
		if s[i] == '@' {
			end = i
		} else if end > 0 && oneOf(s[i], "/?#,") {
			break
		}
	}
	if end <= sep+1 || hasPrefix(s[end:], "@sha256:") {
		return
	}
	if !isExample(s[from:sep], s[sep+1:end]) {
		sc.found(sep+1, end, kindPassword)
	}
}

// isExample reports whether a pair is a manual's user:password, or a template.
func isExample(user, pass []byte) bool {
	pass = clip(pass, judged)
	return isPlaceholder(pass) || hasPrefixFold(user, "user") && repeatsName([]byte("password passwd"), pass)
}

// bearer finds the credential after the word Bearer at s[from:to].
func (sc *scanner) bearer(from, to int) {
	s := sc.s
	if !startsWord(s, from) {
		return
	}
	end := skip(s, to, token68)
	if at(s, end-1) == '.' {
		end--
	}
	if v := clip(s[to:end], judged); looksGenerated(v) && !isPlaceholder(v) {
		sc.found(to, end, kindAuth)
	}
}

// basic finds base64 after the word Basic, if it decodes to user:password.
func (sc *scanner) basic(from int) {
	to := skip(sc.s, from, base64Std)
	var buf [judged]byte
	encoded := clip(sc.s[from:to], judged)
	n, err := base64.StdEncoding.Decode(buf[:], encoded)
	if err != nil || n < 5 || bytes.IndexByte(buf[:n], ':') < 0 {
		return
	}
	for _, c := range buf[:n] {
		if c < ' ' || c > '~' {
			return
		}
	}
	sc.found(from, to, kindAuth)
}

// option handles the option at s[from:to], which takes a password only after
// certain programs: -p is also mkdir's, and -u a:b also docker's.
func (sc *scanner) option(from, to int) {
	s := sc.s
	attached := !is(at(s, to), blank) && at(s, to) != '='
	if !attached {
		to++
	}
	var programs string
	switch name := s[from+1]; {
	case name == 'p' && attached:
		programs = "mysql,mariadb,sshpass"
	case name == 'p':
		programs = "sshpass,docker login,podman login,az login,mongosh,mongodump,mongorestore"
	case name == 'a' && !attached:
		programs = "redis-cli"
	case name == 'u' || name == '-' && !attached:
		programs = "curl"
	default:
		return
	}
	if !follows(s[max(0, from-maxCommand):from], programs) {
		return
	}
	start, end, ok := quoted(s, to)
	if !ok {
		start, end = to, sc.words.until(s, to, wordStop)
		if at(s, end-1) == ';' {
			end--
		}
	}
	if start >= end || s[start] == '-' {
		return
	}
	if programs != "curl" {
		sc.password(start, end)
		return
	}
	user, pass, _ := bytes.Cut(clip(s[start:end], maxUserinfo), []byte(":"))
	if len(pass) > 0 && !isExample(user, pass) {
		sc.found(start+len(user)+1, end, kindPassword)
	}
}

// follows reports whether the command that before ends in runs one of the
// programs, which are separated by commas.
func follows(before []byte, programs string) bool {
	for program := range strings.SplitSeq(programs, ",") {
		if !bytes.Contains(before, []byte(program)) {
			continue
		}
		command := before[bytes.LastIndex(before, []byte(program)):]
		// sshpass's own -p comes first; a later one is the port for ssh.
		if !endsCommand(command) && (program != "sshpass" || string(command) == "sshpass ") {
			return true
		}
	}
	return false
}

func endsCommand(s []byte) bool {
	for i, c := range s {
		continued := at(s, i-1) == '\\' || at(s, i-1) == '\r' && at(s, i-2) == '\\'
		if c == '\n' && !continued || (c == '|' || c == '&') && at(s, i+1) == ' ' {
			return true
		}
	}
	return false
}
