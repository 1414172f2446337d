package place

import (
	"path"
	"strings"

	"github.com/purser-project/purser/internal/policy/shell"
)

// IsSecret reports whether a resolved path is a file of credentials, or a
// folder of them.
func (m *Map) IsSecret(name string) bool {
	zone := m.Zone(name)
	if zone == Temporary {
		return false
	}
	lower := strings.ToLower(name)
	base := path.Base(lower)
	if isSample(lower) {
		return false
	}
	if zone != Project && zone != ProjectTop && (secretInHome(lower) || secretInSystem(lower)) {
		return true
	}
	return secretByName(base) || IsGlob(base) && strings.Trim(base, ".*?") != "" && matches(base, ".env")
}

func isSample(name string) bool {
	for word := range strings.FieldsFuncSeq(path.Base(name), func(r rune) bool { return r == '.' || r == '-' || r == '_' }) {
		if shell.In(word, "example examples sample template tmpl tpl dist defaults schema pub public") {
			return true
		}
	}
	for segment := range strings.SplitSeq(path.Dir(name), "/") {
		if shell.In(segment, "testdata fixtures __fixtures__ node_modules site-packages") {
			return true
		}
	}
	return false
}

// secretByName knows the names that hold credentials wherever they are.
func secretByName(base string) bool {
	ext := path.Ext(base)
	stem := strings.TrimSuffix(base, ext)
	switch {
	case shell.In(ext, ".go .js .ts .mjs .py .rb .rs .java .md .sh"):
		return false
	case ext == ".env", base == ".envrc", ext == ".tfstate", strings.HasPrefix(base, ".env."), strings.HasPrefix(base, ".env*"):
		return true
	case ext == ".pem":
		return !strings.Contains(stem, "cert") && !strings.Contains(stem, "chain") && stem != "ca" && !strings.HasPrefix(stem, "ca-")
	case shell.In(ext, ".key .p12 .pfx .p8 .jks .keystore .ppk .kdbx .keytab .keychain .keychain-db"):
		return stem != ""
	case shell.In(ext, ".json .yaml .yml .toml"):
		return shell.In(strings.TrimPrefix(stem, "."), "credentials secrets client_secret application_default_credentials") ||
			ext == ".json" && (strings.HasPrefix(stem, "service-account") || strings.HasPrefix(stem, "service_account") || strings.HasPrefix(stem, "serviceaccount"))
	}
	for _, kind := range [...]string{"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"} {
		if strings.HasPrefix(base, kind) {
			return true
		}
	}
	return shell.In(base, ".netrc _netrc .pgpass .git-credentials .pypirc .htpasswd .vault-token .dev.vars wallet.dat kubeconfig secrets.tfvars secrets.auto.tfvars .vault_pass")
}

// secretInHome knows where tools keep credentials under anyone's home.
func secretInHome(name string) bool {
	name = Whole(name) + "/"
	if _, rest, ok := strings.Cut(name, "/.ssh/"); ok {
		return !shell.In(rest, "config/ known_hosts/ known_hosts.old/ authorized_keys/")
	}
	for _, part := range [...]string{
		"/.gnupg/", "/.password-store/", "/.aws/credentials/", "/.aws/sso/", "/.aws/cli/cache/", "/.azure/", "/.config/gcloud/",
		"/.kube/config/", "/.docker/config.json/", "/.config/gh/hosts.yml/", "/.config/glab-cli/", "/.config/hub/", "/.npmrc/",
		"/.yarnrc.yml/", "/.cargo/credentials", "/.gem/credentials/", "/.m2/settings", "/.gradle/gradle.properties/", "/.my.cnf/",
		"/.mylogin.cnf/", "/.s3cfg/", "/.boto/", "/.terraform.d/credentials", "/.terraformrc/", "/.config/rclone/", "/.config/op/",
		"/.config/sops/", "/.config/doctl/", "/.oci/", "/.fly/config.yml/", "/.databrickscfg/", "/.pulumi/credentials",
		"/huggingface/token/", "/.config/git/credentials/", "/library/keychains/", "/.local/share/keyrings/", "/.ethereum/keystore/",
		"/login data/", "/cookies/", "/cookies.sqlite/", "/logins.json/", "/key4.db/", "/auth.json/", "/oauth_creds.json/",
		"/.config/stripe/", "/.config/solana/id.json/", "/.config/hcloud/", "/.config/netlify/", "/.wrangler/config/", "/.snowsql/config/",
		"/.dbt/profiles.yml/", "/.bash_history/", "/.zsh_history/",
	} {
		if strings.Contains(name, part) {
			return true
		}
	}
	return shell.In(path.Base(name), ".aws .kube .docker")
}

func secretInSystem(name string) bool {
	name = strings.TrimSuffix(name, "-")
	return shell.In(name, "/etc/shadow /etc/gshadow /etc/master.passwd /etc/kubernetes/admin.conf /c/windows/system32/config/sam") ||
		Within(name, "/etc/ssl/private") || Within(name, "/run/secrets") || Within(name, "/var/run/secrets") ||
		strings.HasPrefix(name, "/etc/ssh/ssh_host_") || Within(name, "/proc") && path.Base(name) == "environ"
}
