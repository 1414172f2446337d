package builtin

import (
	"slices"
	"strings"
)

// cloud judges the clouds' own tools, which name thousands of operations by a few verbs.
func (c *command) cloud() {
	for i, arg := range c.args {
		if arg == "--" || i > furthest {
			break
		}
		verb, _, _ := strings.Cut(strings.ToLower(arg), "-")
		switch isValue := i > 0 && in(c.args[i-1], "--name -n --query --filter --message --description --key --prefix"); {
		case isOption(arg) || isValue || strings.ContainsAny(arg, " /.=:"):
		case in(verb, "describe list get show ls read tail wait head"):
			return
		case in(verb, "delete terminate destroy purge remove rm rb del deregister erase wipe deallocate stop reboot reset release "+
			"disable revoke detach disassociate abandon shutdown poweroff rebuild failover unlink close leave deactivate "+
			"restart suspend truncate flush swap drain") &&
			!in(arg, "release delete-message stop-query") && !anyIn(c.args[:i], "config components extension auth"),
			hasAnyPrefix(arg, "batch-delete schedule-key-deletion admin-delete admin-disable power-off force-delete bulk-delete"):
			c.report(dropCloud)
			return
		case in(verb, "restore import seek") && anyIn(c.args[:i], "sql firestore datastore droplet-action postgres subscriptions"),
			c.name == "bq" && (c.has("--replace") || arg == "cp" && c.has("-f")):
			c.report(dropData)
		case in(verb, "rotate renew regenerate") && !anyIn(c.args[:i], "auth"), in(arg, "set-password admin-set-user-password put-secret-value update-secret"):
			c.report(changeSecret)
		case verb == "purchase":
			c.report(money)
		case in(arg, "sync rsync"):
			c.reportIf(c.has("--delete -d --delete-removed --delete-destination --delete-unmatched-destination-objects"), dropCloud)
			fallthrough
		case in(arg, "cp mv put upload copy"):
			c.upload(c.sub(c.args[i+1:]).operands("--exclude --include --acl --profile --region"))
		}
	}
	c.report(network)
	c.reportIf(slices.ContainsFunc(c.args, func(arg string) bool {
		return containsAny(arg, "0.0.0.0/0 public-read allUsers allAuthenticatedUsers AdministratorAccess roles/owner BlockPublicAcls=false BlockPublicPolicy=false")
	}), access)
	c.reportIf(c.has("--no-deletion-protection --no-disable-api-termination --no-enable-termination-protection") ||
		c.value("--desired-count --desired-capacity --num-nodes --node-count --nodes --size --max-size --backup-retention-period "+
			"--reserved-concurrent-executions") == "0", dropCloud)
	if c.name == "bq" && c.hasWord("query") {
		c.query(last(c.args))
	}
	for _, query := range c.values("--sql --query-string --statement --ddl") {
		c.query(query)
	}
	if script := c.value("--command --scripts"); script != "" {
		c.On(&host{}, c.zones.Home).Script(script)
	}
}

func (c *command) upload(words []string) {
	if source := first(words); len(words) > 1 && !strings.Contains(source, "://") {
		c.send(c.readTree(source, true))
	}
}

// forge judges the tools of code hosts.
func (c *command) forge() {
	c.report(network)
	words := c.operands("-R --repo -X --method -f -F -H -q --jq --field --raw-field --input -t --title -b --body -d --desc")
	noun, verb := first(words), first(tail(words))
	switch {
	case noun == "api":
		method := strings.ToUpper(c.value("-X --method"))
		text := strings.Join(c.args, " ")
		c.reportIf(method == "DELETE" || strings.Contains(text, "mutation") && containsAny(text, "deleteRef deleteRepo deleteIssue deleteProject deleteBranch"), dropHosted)
		c.reportIf(in(method, "PUT PATCH") && containsAny(text, "/protection /rulesets /collaborators visibility= private="), access)
		c.reportIf(method == "PATCH" && strings.Contains(text, "force=true"), gitForcePush)
		c.reportIf(method != "GET" && strings.HasSuffix(verb, "/transfer"), dropHosted)
	case in(noun, "alias extension config cache"):
	case noun == "secret" && verb == "set", noun == "auth" && verb == "logout":
		c.report(changeSecret)
	case in(noun, "ssh-key gpg-key") && verb == "add", verb == "deploy-key" && in(first(words[2:]), "add delete"):
		c.report(access)
	case noun == "workflow" && verb == "run" && c.inProduction(), noun == "release" && verb == "edit" && c.hasWord("--draft=false"):
		c.report(publish)
	case in(verb, "delete delete-asset remove archive transfer") || noun == "repo" && verb == "rename" || noun == "workflow" && verb == "disable":
		c.report(dropHosted)
	case in(noun, "gist snippet") && verb == "create", noun == "release" && in(verb, "create upload"):
		c.send(c.input(words[2:]))
		c.reportIf(!c.has("--draft"), publish)
	case noun == "repo" && verb == "sync":
		c.reportIf(c.has("--force"), gitForcePush)
	case noun == "repo":
		c.reportIf(verb == "edit" && c.has("--visibility --default-branch") || verb == "create" && c.has("--public"), access)
	case in(noun, "pr mr") && verb == "merge":
		c.reportIf(c.has("--admin"), access)
	case in(noun, "pr mr") && verb == "close":
		c.reportIf(c.has("-d --delete-branch"), gitDeleteRemote)
	case in(noun, "pr mr issue"):
		c.send(append(c.values("-b --body"), c.input(c.values("-F --body-file")))...)
	}
}
