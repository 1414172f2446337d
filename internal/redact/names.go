package redact

// A class is what a name says about its value.
type class uint8

const (
	notSecret     class = iota
	maybeSecret         // token, as a lexer has them too: the value must look generated
	secret              // api_key
	password            // chosen by a person, so it may be any word
	authorization       // a scheme, then credentials
	cookie
)

const maxName = 96

func (c class) kind() string {
	switch c {
	case password:
		return kindPassword
	case authorization:
		return kindAuth
	case cookie:
		return "cookie"
	default:
		return kindSecret
	}
}

// classify reads a name from its end, since the last word says what a thing is:
// db_password is a password, and password_file or token_count is not.
func classify(name []byte) class {
	if len(name) > maxName {
		return notSecret
	}
	var lastBuf, prevBuf word
	rest, last := lastWord(name)
	for len(rest) > 0 && isQualifier(lastBuf.fold(last)) {
		rest, last = lastWord(rest)
	}
	last = lastBuf.fold(last)
	_, prev := lastWord(rest)
	prev = prevBuf.fold(prev)
	c := classifyWords(prev, last, !has(name, lower))
	if c != notSecret && isSwitch(prev) {
		return notSecret
	}
	return c
}

// classifyWords judges a name's last two words. A shouted name is in capitals,
// as environment variables are.
func classifyWords(prev, last []byte, shouted bool) class {
	switch string(last) {
	case "pass", "pwd":
		if len(prev) > 0 && (shouted || isAccount(prev)) || string(last) == "pwd" && !shouted {
			return password
		}
		return notSecret
	case "sshpass":
		return password
	case "secret", "clientsecret", "apisecret", "appsecret", "apikey", "secretkey", "accesskey",
		"privatekey", "accesstoken", "authtoken", "apitoken", "refreshtoken":
		return secret
	case "token":
		return classifyToken(prev, shouted)
	case "key":
		return classifyKey(prev, shouted)
	case "auth", "credential", "credentials":
		return maybeSecret
	case "authorization":
		return authorization
	case "cookie":
		return cookie
	}
	if hasSuffix(last, "password") || hasSuffix(last, "passwd") || hasSuffix(last, "passphrase") {
		return password
	}
	return notSecret
}

func classifyToken(prev []byte, shouted bool) class {
	switch string(prev) {
	case "page", "next", "continuation", "pagination", "sync", "resume", "cancel", "cancellation",
		"progress", "idempotency", "client", "request", "change", "lock", "key":
		return notSecret
	case "access", "auth", "api", "refresh", "bearer", "bot", "secret", "private", "oauth":
		return secret
	}
	if shouted && len(prev) > 0 {
		return secret
	}
	return maybeSecret
}

func classifyKey(prev []byte, shouted bool) class {
	switch string(prev) {
	case "api", "secret":
		return secret
	case "access", "private", "signing", "encryption", "master", "account", "auth", "license",
		"client", "app", "admin", "service", "subscription", "hmac", "jwt":
		return maybeSecret
	case "", "public", "pub", "publishable", "cache", "primary", "foreign", "partition", "sort",
		"idempotency", "storage", "object", "host", "site", "gpg":
		return notSecret
	}
	if shouted {
		return maybeSecret
	}
	return notSecret
}

// isQualifier reports whether a last word leaves the name's meaning as it was.
func isQualifier(w []byte) bool {
	switch string(w) {
	case "value", "base", "data", "string", "hex", "b", "confirmation", "old", "new",
		"prod", "production", "live", "staging", "dev", "test", "local":
		return true
	}
	return false
}

// isSwitch reports whether a word makes a name a question or an order about a secret.
func isSwitch(w []byte) bool {
	switch string(w) {
	case "no", "per", "has", "is", "use", "show", "hide", "ask", "require", "requires", "forgot", "invalid", "missing":
		return true
	}
	return false
}

func isAccount(w []byte) bool {
	switch string(w) {
	case "db", "database", "user", "admin", "root", "smtp", "mail", "ftp", "ssh", "proxy", "auth",
		"mysql", "pg", "redis":
		return true
	}
	return false
}

// lastWord splits off the last word of a name in snake, kebab or camel case.
// Digits belong to no word.
func lastWord(name []byte) (rest, last []byte) {
	end := len(name)
	for end > 0 && !is(name[end-1], letter) {
		end--
	}
	start := skipBack(name, end, lower, end)
	switch {
	case start == end:
		start = skipBack(name, end, upper, end)
	case is(at(name, start-1), upper):
		start--
	}
	return name[:start], name[start:end]
}
