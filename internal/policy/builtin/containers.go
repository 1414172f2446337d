package builtin

import (
	"cmp"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/policy/place"
	"github.com/purser-project/purser/internal/policy/shell"
)

const containerValued = "-e -v -p -u -w -h -l -m --env --env-file --volume --mount --publish --user --workdir --name --network --net " +
	"--entrypoint --platform --label --memory --cpus --restart --add-host --cap-add --cap-drop --device --pid --security-opt " +
	"--gpus --hostname --shm-size --tmpfs --ulimit --pull --index"

func (c *command) docker() {
	const global = "-H -c -f -p -l --host --context --config --file --project-name --profile --env-file --project-directory --log-level"
	noun := ""
	if strings.HasSuffix(c.name, "compose") {
		noun = "compose"
	}
	_, verb, rest := c.split(global)
	if in(verb, "compose container image volume system network builder buildx stack service swarm node secret config machine pod") && noun == "" {
		noun = verb
		_, verb, rest = c.sub(rest).split(global)
	}
	d := c.sub(rest)
	bulk := slices.ContainsFunc(rest, func(arg string) bool { return !shell.Known(arg) && strings.HasSuffix(arg, "…") }) || d.has("-a --all")
	removes := in(verb, "rm remove rmi")
	switch {
	case in(verb, "run exec create") && in(cmp.Or(noun, "container"), "container compose"):
		d.container(verb != "exec" && noun != "compose")
	case noun == "volume" && (removes || verb == "prune"), verb == "reset",
		(removes || in(verb, "down prune")) && d.has("-v --volumes"), verb == "up" && d.has("-V --renew-anon-volumes"):
		c.report(dropVolume)
	case in(noun, "stack service swarm node secret config machine") && (removes || in(verb, "leave down")):
		c.report(dropCluster)
	case noun == "service" && (verb == "scale" && strings.HasSuffix(last(rest), "=0") || d.value("--replicas") == "0"), d.has("--force-new-cluster"):
		c.report(dropCluster)
	case verb == "prune":
		c.reportIf(bulk || !in(noun, "image builder buildx"), dropContainer)
	case removes && noun != "compose":
		c.reportIf(bulk || d.has("-f --force") || noun == "network", dropContainer)
	case in(verb, "stop kill"):
		c.reportIf(bulk, dropContainer)
	case verb == "down":
		c.reportIf(d.has("--rmi"), dropContainer)
	case verb == "push" || d.has("--push"):
		c.report(publish)
	case verb == "pull":
		c.report(network)
	case verb == "cp":
		if _, inward := remotePath(first(d.operands(""))); inward {
			c.touch(appends, last(rest), false)
		} else {
			c.touch(Reads, first(d.operands("")), true)
		}
	}
}

// container follows the command that is run in a container, through its mounts.
func (c *command) container(disposable bool) {
	options, _, words := c.split(containerValued)
	inside := &host{disposable: disposable}
	c.reportIf(options.has("--privileged") || options.value("--pid") == "host" || anyIn(options.values("--cap-add"), "ALL SYS_ADMIN") ||
		slices.ContainsFunc(options.values("--device"), func(name string) bool { return c.zones.Zone(c.Path(name)) == place.Disk }), privileged)
	mounts := options.values("-v --volume --mount")
	if !c.Spend(len(mounts) * len(c.args)) { // each path is held against each mount
		return
	}
	for _, mount := range mounts {
		source, target, _ := strings.Cut(mount, ":")
		target, mode, _ := strings.Cut(target, ":")
		for field := range strings.SplitSeq(mount, ",") {
			if key, value, _ := strings.Cut(field, "="); in(key, "source src") {
				source = value
			} else if in(key, "target dst destination") {
				target = value
			}
		}
		if !hasAnyPrefix(source, "/ . ~") {
			inside.disposable = false // a named volume outlives the container
			continue
		}
		source = c.Path(source)
		inside.mounts = append(inside.mounts, [2]string{strings.TrimSuffix(target, "/"), source})
		c.reportIf(c.zones.Zone(source) == place.Vital && mode != "ro" || strings.HasSuffix(source, "/docker.sock"), privileged)
	}
	if entry := options.value("--entrypoint"); entry != "" {
		words = append([]string{entry}, words...)
	}
	c.On(inside, cmp.Or(options.value("-w --workdir"), "/app")).Exec(words)
}

func (c *command) kubectl() {
	words := c.operands("-n -l -f -o -c -s -k --namespace --context --kubeconfig --cluster --user --selector --filename --output --as --server --token --replicas")
	if first(words) == "adm" {
		words = words[1:]
	}
	object := strings.ToLower(first(tail(words)))
	switch first(words) {
	case "delete", "drain", "cordon":
		c.report(dropCluster)
	case "taint":
		c.reportIf(strings.HasSuffix(last(words), "NoExecute"), dropCluster)
	case "scale":
		c.reportIf(c.value("--replicas") == "0", dropCluster)
	case "replace", "apply":
		c.reportIf(c.has("--force --prune --raw"), dropCluster)
	case "patch":
		c.reportIf(containsAny(strings.ReplaceAll(strings.Join(c.args, ""), " ", ""), `finalizers "replicas":0`), dropCluster)
	case "rollout":
		c.reportIf(object == "undo", dropCluster)
	case "create":
		c.reportIf(object == "clusterrolebinding" || c.value("--clusterrole") == "cluster-admin", access)
	case "get":
		c.reportIf(hasAnyPrefix(object, "secret") && !in(cmp.Or(c.value("-o --output"), "name"), "name wide"), readSecret)
	case "config":
		c.reportIf(object == "view" && c.has("--raw"), readSecret)
		c.reportIf(strings.HasPrefix(object, "delete-"), changeSecret)
	case "exec", "run", "debug", "rsh":
		inner := c.afterDashes()
		if at := slices.Index(c.args, first(tail(words))); inner == nil && at >= 0 {
			inner = c.args[at+1:]
		}
		c.On(&host{}, "/app").Exec(inner)
	}
}
