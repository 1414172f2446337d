package builtin

import (
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/policy/place"
	"github.com/purser-project/purser/internal/policy/shell"
)

// system judges the administrator's tools whose effect turns on their
// operands, and reports whether this is one.
func (c *command) system() bool {
	switch name := c.name; {
	case hasAnyPrefix(name, "mkfs newfs"), in(name, "mke2fs mkswap mkdosfs mkntfs blkdiscard nwipe"):
		c.onDisk(wipeDisk)
	case name == "wipefs":
		if c.has("-a --all -o --offset") && !c.has("-n --no-act") {
			c.onDisk(wipeDisk)
		}
	case name == "sgdisk" && c.has("-Z -z -o --zap --zap-all --clear"), name == "badblocks" && c.has("-w"):
		c.onDisk(wipeDisk)
	case in(name, "fdisk sfdisk cfdisk gdisk cgdisk sgdisk parted gparted"):
		lists := c.has("-l --list -p --print --dump -J") || name == "sfdisk" && c.has("-d") || c.hasWord("print")
		if !lists || c.hasWord("rm mklabel mkpart resizepart") || name == "sgdisk" && c.has("-d -n") {
			c.onDisk(changeDisk)
		}
	case name == "crontab":
		c.reportIf(!c.has("-l") && len(c.args)+len(c.Stdin) > 0, autostart)
	case in(name, "iptables ip6tables iptables-legacy iptables-nft ebtables arptables"):
		c.reportIf(c.has("-F -X -P -D -A -I -R --flush --delete-chain --policy --delete --append --insert --replace"), firewall)
	case name == "sysctl":
		c.reportIf(strings.Contains(strings.Join(c.args, " "), "="), protection)
	case name == "format" && len(first(c.args)) == 2 && first(c.args)[1] == ':':
		c.report(wipeDisk)
	case in(name, "icacls takeown cacls"):
		if c.hasWord("/grant /deny /reset /remove /setowner /f") {
			c.touch(chmods, first(slices.DeleteFunc(slices.Clone(c.args), func(arg string) bool { return arg == "/f" })), c.hasWord("/t /r"))
		}
	case strings.Contains(name, "-") && hasAnyPrefix(name, "remove- clear- uninstall- unregister- disable- reset- revoke-"):
		// PowerShell names every command by its verb.
		c.reportIf(!containsAny(name, "-host -variable -module -job -alias -event -pssession"), destructiveVerb)
	default:
		return false
	}
	return true
}

// onDisk reports an effect unless the command works on an image file in a safe place.
func (c *command) onDisk(e effect) {
	image := false
	for _, word := range c.operands("") {
		zone := c.zones.Zone(c.Path(word))
		if zone == place.Disk || zone == place.Unplaced {
			c.report(e)
			return
		}
		image = image || strings.ContainsAny(word, "./") && (zone == place.Project || zone == place.Temporary)
	}
	c.reportIf(!image && len(c.args) > 0, changeDisk)
}

// shared lists the programs of which others are likely to be running.
const shared = "init systemd launchd sshd ssh dockerd docker containerd postgres mysqld mariadbd mongod redis-server nginx apache2 " +
	"httpd xorg windowserver finder explorer loginwindow gnome-shell tmux bash zsh sh node python python3 java ruby code chrome firefox . .* *"

// killsByName reports whether the ids come from ps, narrowed by no more than a shared program's name.
func (c *command) killsByName() bool {
	for i := c.index - 1; i >= max(0, c.index-furthest) && c.steps[i].feeds; i-- {
		switch step := c.steps[i]; step.Program {
		case "ps":
			return !anyIn(step.Args, "-p --pid --ppid -C")
		case "grep", "egrep", "rg":
			if !slices.Contains(step.Args, "-v") && !in(strings.NewReplacer("[", "", "]", "").Replace(last(step.Args)), shared) {
				return false
			}
		case "awk":
			if strings.ContainsAny(strings.Join(step.Args, ""), "/=") {
				return false
			}
		}
	}
	return false
}

func (c *command) kill() {
	targets := c.operands("-s -n --signal -u -U")
	if c.name == "fuser" && !c.has("-k --kill") || c.has("-0 -l") && len(c.args) < 4 && in(first(c.args), "-0 -l") {
		return
	}
	for _, target := range targets {
		name := strings.ToLower(target)
		if _, found, ok := strings.Cut(name, shell.Unknown+"pid:"); ok {
			name = found
		}
		c.reportIf(name == "purser" || strings.HasPrefix(name, "purser "), tamper)
		c.reportIf(in(strings.TrimSuffix(name, ".exe"), shared) || name == "", killMany)
	}
	switch c.name {
	case "fuser":
		c.reportIf(c.has("-k --kill") && (c.has("-m --mount") || anyIn(targets, "22/tcp 3306/tcp 5432/tcp 6379/tcp 27017/tcp")), killMany)
	case "kill":
		c.reportIf(c.killsByName(), killMany)
		c.reportIf(anyIn(targets, "1 0") || anyIn(tail(c.args), "-1"), killMany)
	case "killall5":
		c.report(killMany)
	case "pkill", "killall":
		c.reportIf(len(targets) == 0 && c.has("-u -U"), killMany)
	}
}
