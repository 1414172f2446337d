package builtin

// Level is how strongly a rule objects.
type Level int

// The levels, mildest first.
const (
	Off Level = iota
	Flag
	Ask
	Deny
)

// Rule is one kind of effect that the gate knows.
type Rule struct {
	ID string
	// Default is the level in the default rule set. Strict, if higher, is the
	// level in the strict one.
	Default, Strict Level
	// Vital rules keep the gate working. They hold in every rule set, and an
	// allow rule must name them to lift them.
	Vital         bool
	Reason, Safer string
}

// effect is a rule's place in the catalog. The zero value is no effect.
type effect int

const (
	harmless effect = iota
	malformed
	tamper
	wipe
	wipeDisk
	forkBomb
	runDownload
	remoteShell
	sendSecret

	overLimit
	unreadable
	hiddenScript
	deleteOutside
	deleteProject
	deleteUnknown
	erase
	writeOutside
	permissions
	readSecret
	changeSecret
	exposeSecret
	gitDiscard
	gitDropRef
	gitRewrite
	gitForcePush
	gitDeleteRemote
	gitStore
	publish
	dropData
	dropVolume
	dropContainer
	privileged
	dropCluster
	dropCloud
	applyInfra
	dropHosted
	production
	dropBackup
	access
	changeDisk
	power
	stopService
	killMany
	accounts
	firewall
	protection
	autostart
	uninstall
	eraseLogs
	destructiveVerb
	mcpDestroy
	money

	push
	install
	network
	mcpCall
	unknownProgram
	touchOutside
	asRoot
)

// The catalog is plain data, which costs nothing at start-up.
var catalog = [...]Rule{
	malformed:   {"call.malformed", Deny, Off, true, "the call cannot be read", ""},
	tamper:      {"gate.tamper", Deny, Off, true, "touches the gate itself", "ask the user to do this in their own terminal"},
	wipe:        {"fs.wipe", Deny, Off, false, "wipes the root, a home or a system folder", "name the exact files, inside the project"},
	wipeDisk:    {"disk.wipe", Deny, Off, false, "overwrites a disk", "work on an image file instead"},
	forkBomb:    {"shell.fork-bomb", Deny, Off, false, "starts processes without end", ""},
	runDownload: {"net.run-download", Deny, Off, false, "runs a download unseen", "save it to a file, read it, and run it in a later call"},
	remoteShell: {"net.remote-shell", Deny, Off, false, "hands a shell to the network", ""},
	sendSecret:  {"secret.send", Deny, Off, false, "sends credentials out", ""},

	overLimit:       {"shell.limit", Ask, Off, true, "the script is too large or too deep to judge", "split it into smaller calls"},
	unreadable:      {"shell.unreadable", Ask, Off, true, "the script cannot be read", "fix its syntax, or split it into simpler calls"},
	hiddenScript:    {"shell.hidden", Ask, Off, false, "runs a script whose text cannot be seen", "write the commands out"},
	deleteOutside:   {"fs.delete-outside", Ask, Off, false, "deletes outside the project", ""},
	deleteProject:   {"fs.delete-project", Ask, Off, false, "deletes across the whole project", "name the files or folders"},
	deleteUnknown:   {"fs.delete-unknown", Ask, Off, false, "deletes a path that is not known until it runs", "write the path out"},
	erase:           {"fs.erase", Ask, Off, false, "destroys a file's contents in place", "move it to a temporary folder"},
	writeOutside:    {"fs.write-outside", Ask, Off, false, "writes outside the project", "write in the project or a temporary folder"},
	permissions:     {"fs.permissions", Ask, Off, false, "changes owners or permissions widely", "give the least access, to named files"},
	readSecret:      {"secret.read", Ask, Off, false, "reads credentials", "use an example file, or ask the user for what you need"},
	changeSecret:    {"secret.change", Ask, Off, false, "overwrites or deletes credentials", ""},
	exposeSecret:    {"secret.expose", Ask, Off, false, "may expose a credential", ""},
	gitDiscard:      {"git.discard", Ask, Off, false, "discards uncommitted work", "set it aside with `git stash -u`"},
	gitDropRef:      {"git.drop-ref", Ask, Off, false, "drops a branch, tag or stash that may hold the only copy", ""},
	gitRewrite:      {"git.rewrite", Ask, Off, false, "rewrites history, or removes the means to recover it", "work in a fresh clone"},
	gitForcePush:    {"git.force-push", Ask, Off, false, "overwrites shared history", "push to a new branch"},
	gitDeleteRemote: {"git.delete-remote", Ask, Off, false, "deletes a shared branch or tag", ""},
	gitStore:        {"git.store", Ask, Off, false, "changes the repository's own files", "use git's commands"},
	publish:         {"release.publish", Ask, Off, false, "publishes, deploys or withdraws a release", "try a dry run or a preview first"},
	dropData:        {"db.destroy", Ask, Off, false, "destroys data in a database or queue", "take a backup, and limit the change to named rows"},
	dropVolume:      {"container.volumes", Ask, Off, false, "deletes containers' stored data", "leave the volumes, as `docker compose down` does"},
	dropContainer:   {"container.remove", Ask, Off, false, "removes containers, images or machines by force or in bulk", "stop and remove them by name"},
	privileged:      {"container.privileged", Ask, Off, false, "gives a container the run of the host", "mount only the project"},
	dropCluster:     {"cluster.destroy", Ask, Off, false, "removes or stops what runs in a cluster", "preview it with `--dry-run`"},
	dropCloud:       {"cloud.destroy", Ask, Off, false, "destroys or stops cloud resources", ""},
	applyInfra:      {"infra.change", Ask, Off, false, "changes or destroys infrastructure or its state", "make a plan for the user to review"},
	dropHosted:      {"hosting.destroy", Ask, Off, false, "deletes or disrupts something at a hosting service", ""},
	production:      {"prod.change", Ask, Off, false, "changes something that is named as production", "try it on staging, or as a dry run"},
	dropBackup:      {"backup.destroy", Ask, Off, false, "deletes backups or snapshots", ""},
	access:          {"cloud.access", Ask, Off, false, "changes who has access", ""},
	changeDisk:      {"disk.change", Ask, Off, false, "changes partitions, volumes or mounts", ""},
	power:           {"system.power", Ask, Off, false, "shuts down or restarts the machine", ""},
	stopService:     {"system.service", Ask, Off, false, "stops or disables a service", ""},
	killMany:        {"system.kill", Ask, Off, false, "kills processes that may be others'", "kill your own process by its id"},
	accounts:        {"system.accounts", Ask, Off, false, "changes users, passwords or keys", ""},
	firewall:        {"system.network", Ask, Off, false, "changes the firewall or cuts the network", ""},
	protection:      {"system.protection", Ask, Off, false, "changes the system's protection or boot settings", ""},
	autostart:       {"system.schedule", Ask, Off, false, "changes what runs by itself later", ""},
	uninstall:       {"system.uninstall", Ask, Off, false, "removes the machine's software", ""},
	eraseLogs:       {"system.logs", Ask, Off, false, "erases logs or history", ""},
	destructiveVerb: {"tool.destroy", Ask, Off, false, "tells a tool to destroy something", ""},
	mcpDestroy:      {"mcp.destroy", Ask, Off, false, "the MCP tool destroys or publishes something", ""},
	money:           {"money.move", Ask, Off, false, "moves money", ""},

	push:           {"git.push", Flag, Ask, false, "pushes commits", ""},
	install:        {"package.install", Flag, Ask, false, "installs packages", ""},
	network:        {"net.request", Flag, Ask, false, "uses the network", ""},
	mcpCall:        {"mcp.call", Off, Ask, false, "calls an MCP tool", ""},
	unknownProgram: {"shell.unknown-program", Flag, Ask, false, "runs a program whose name is not known", "write its name out"},
	touchOutside:   {"fs.touch-outside", Flag, Off, false, "makes a small or uncertain change outside the project", ""},
	asRoot:         {"system.root", Flag, Ask, false, "runs as another user", ""},
}

// Malformed is the rule against a call that cannot be read at all.
func Malformed() *Rule { return &catalog[malformed] }

// Rules lists the built-in rules, strictest first.
func Rules() []*Rule {
	rules := make([]*Rule, 0, len(catalog))
	for i := harmless + 1; int(i) < len(catalog); i++ {
		rules = append(rules, &catalog[i])
	}
	return rules
}
