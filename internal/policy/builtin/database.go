package builtin

import (
	"path"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/policy/shell"
)

// database judges what a database's client is given, and reports whether this is one.
func (c *command) database() bool {
	switch c.name {
	case "sqlite3", "sqlite", "duckdb", "litecli":
		words := c.operands("-cmd -c -separator -init")
		if file := first(words); file == "" || file == ":memory:" || c.zones.Zone(c.Path(file)) == temporary || c.has("-readonly") {
			return true
		}
		if c.zones.IsGate(c.Path(first(words)), false) {
			text := strings.ToUpper(strings.Join(tail(words), " ") + c.Stdin)
			c.reportIf(containsAny(text, "INSERT UPDATE DELETE DROP ALTER REPLACE CREATE .READ .RESTORE .IMPORT "+shell.Unknown), tamper)
		}
		c.queries()
	case "psql", "pgcli", "mysql", "mariadb", "mycli", "sqlcmd", "sqlplus", "usql", "clickhouse", "clickhouse-client", "cqlsh",
		"cockroach", "snowsql", "snow", "trino", "presto", "beeline", "hive", "spark-sql", "cypher-shell", "influx", "isql", "db2",
		"mongo", "mongosh", "invoke-sqlcmd", "ysqlsh", "vsql", "surreal", "dolt", "hbase", "arangosh":
		c.queries()
		// A file of statements cannot be seen, so it counts as a change.
		words := wordsOf(strings.Join(c.args, " ") + " " + c.Stdin)
		c.reportIf(c.inProduction() && (anyIn(words, "insert update delete alter create grant merge") || c.Stdin == stored ||
			c.name == "psql" && c.has("-f --file")), production)
	case "turso", "wrangler", "pscale", "supabase", "prisma", "heroku", "neonctl", "fly", "flyctl":
		if c.hasWord("shell execute sql query psql pg:psql connect") && !c.has("--local") {
			c.queries()
		}
		return false // these do much else besides
	case "rails", "manage.py", "artisan":
		if c.hasWord("runner console shell tinker") {
			c.reportIf(containsAny(strings.Join(c.args, " ")+c.Stdin, ".delete_all .destroy_all .all().delete( .filter().delete( .update_all ::truncate( drop_table ::drop"), dropData)
		}
		return false
	case "redis-cli", "valkey-cli", "keydb-cli":
		_, verb, rest := c.split("-h -p -a -n -u -s --user --pass --pattern")
		c.redis(append([]string{verb}, rest...))
		for line := range strings.Lines(c.Stdin) {
			c.redis(strings.Fields(line))
		}
	case "drop", "delete", "alter", "update", "truncate":
		// Text for a client that is already open looks like a command.
		c.query(strings.Join(c.Args, " "))
	case "flushall", "flushdb":
		c.redis(c.Args)
	default:
		return false
	}
	return true
}

// queries judges every argument as a query, since each client has its own
// option for one, and also standard input and files that the script wrote.
func (c *command) queries() {
	for _, arg := range c.args {
		if name, value, joined := strings.Cut(arg, "="); joined && isOption(name) && !strings.Contains(name, " ") {
			arg = value
		} else if isOption(arg) && arg[1] != '-' {
			arg = arg[2:]
		}
		if text, written := c.File(arg); written && path.Ext(arg) != ".db" {
			arg = text
		}
		if strings.ContainsAny(arg, " \t\n(;") {
			c.query(arg)
		}
		if script, ok := strings.CutPrefix(arg, `\!`); ok {
			c.Script(script)
		} else if verb, script, _ := strings.Cut(arg, " "); in(verb, ".shell .system") {
			c.Script(script)
		}
	}
	c.query(c.Stdin)
}

func (c *command) redis(words []string) {
	verb, object := strings.ToLower(first(words)), strings.ToLower(first(tail(words)))
	many := slices.ContainsFunc(tail(words), func(key string) bool { return !shell.Known(key) || strings.Contains(key, "*") })
	c.reportIf(in(verb, "flushall flushdb shutdown swapdb replicaof slaveof failover") || in(verb, "del unlink") && many ||
		in(verb+":"+object, "config:set client:kill client:pause cluster:failover cluster:reset cluster:flushslots cluster:forget script:flush function:flush debug:segfault debug:sleep acl:deluser") ||
		verb == "eval" && containsAny(object, "flush 'del' \"del\""), dropData)
}
