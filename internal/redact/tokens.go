package redact

import "strings"

// A token is a provider's credential: a public prefix, then a random body.
type token struct {
	prefix   string
	kind     string
	body     set
	min, max int  // of the body's length; no upper limit if max is 0
	loose    bool // the prefix also starts ordinary names, so the body must not read as one
}

// Where one prefix extends another, the longer comes later and is tried first.
var tokens = [...]token{
	{"sk-", "api-key", base64URL, 20, 0, true},
	{"sk-ant-", "anthropic-key", base64URL, 16, 0, false},
	{"sk-proj-", "openai-key", base64URL, 16, 0, false},
	{"sk-svcacct-", "openai-key", base64URL, 16, 0, false},
	{"sk-admin-", "openai-key", base64URL, 20, 0, true},
	{"sk-or-v1-", "openrouter-key", alnum, 32, 0, false},
	{"gsk_", "groq-key", alnum, 40, 0, false},
	{"xai-", "xai-key", alnum, 40, 0, false},
	{"pplx-", "perplexity-key", alnum, 40, 0, false},
	{"hf_", "huggingface-token", alnum, 30, 0, false},
	{"r8_", "replicate-token", alnum, 30, 0, false},
	{"nvapi-", "nvidia-key", base64URL, 40, 0, true},
	{"tvly-", "tavily-key", base64URL, 24, 0, true},
	{"pcsk_", "pinecone-key", alnum | underscore, 40, 0, false},
	{"lsv2_", "langsmith-key", alnum | underscore, 32, 0, false},

	{"ghp_", "github-token", alnum, 20, 0, false},
	{"gho_", "github-token", alnum, 20, 0, false},
	{"ghu_", "github-token", alnum, 20, 0, false},
	{"ghs_", "github-token", alnum, 20, 0, false},
	{"ghr_", "github-token", alnum, 20, 0, false},
	{"github_pat_", "github-token", alnum | underscore, 22, 0, true},
	{"glpat-", "gitlab-token", nameByte, 20, 0, false},
	{"gldt-", "gitlab-token", nameByte, 20, 0, false},
	{"glrt-", "gitlab-token", nameByte, 20, 0, false},
	{"glptt-", "gitlab-token", nameByte, 20, 0, false},
	{"gloas-", "gitlab-token", nameByte, 20, 0, false},
	{"ATATT3", "atlassian-token", base64URL | equals, 40, 0, false},
	{"ATBB", "bitbucket-token", alnum, 28, 40, false},
	{"npm_", "npm-token", alnum, 30, 0, false},
	{"purser_", "purser-token", alnum | underscore, 35, 35, true},
	{"pypi-AgE", "pypi-token", base64URL, 30, 0, false},
	{"rubygems_", "rubygems-key", alnum, 48, 0, false},
	{"dckr_pat_", "docker-token", base64URL, 20, 0, false},
	{"dckr_oat_", "docker-token", base64URL, 20, 0, false},
	{"CCIPAT_", "circleci-token", alnum | underscore, 40, 0, false},
	{"bkua_", "buildkite-token", alnum, 40, 0, false},

	{"AKIA", "aws-key", upper | digit, 16, 16, false},
	{"ASIA", "aws-key", upper | digit, 16, 16, false},
	{"ABSKQmVk", "aws-key", base64Std, 60, 0, false},
	{"AIza", "google-key", base64URL, 30, 40, false},
	{"ya29.", "google-token", nameByte, 20, 0, false},
	{"GOCSPX-", "google-secret", base64URL, 20, 0, false},
	{"dop_v1_", "digitalocean-token", alnum, 40, 0, false},
	{"doo_v1_", "digitalocean-token", alnum, 40, 0, false},
	{"dor_v1_", "digitalocean-token", alnum, 40, 0, false},
	{"dapi", "databricks-token", lower | digit, 32, 32, false},
	{"HRKU-", "heroku-key", base64URL, 30, 0, false},
	{"nfp_", "netlify-token", alnum, 32, 0, false},
	{"fo1_", "fly-token", base64URL, 40, 0, false},
	{"fm2_", "fly-token", base64URL | base64Std, 80, 0, false},
	{"sbp_", "supabase-token", alnum, 40, 0, false},
	{"sb_secret_", "supabase-key", base64URL, 20, 0, true},
	{"pscale_tkn_", "planetscale-token", base64URL, 32, 0, false},
	{"pscale_pw_", "planetscale-password", base64URL, 32, 0, false},
	{"tskey-", "tailscale-key", alnum | dash, 24, 0, true},
	{"pul-", "pulumi-token", lower | digit, 40, 40, false},
	{"hvs.", "vault-token", base64URL, 24, 0, true},
	{"hvb.", "vault-token", base64URL, 24, 0, true},
	{"dp.pt.", "doppler-token", nameByte, 40, 0, false},
	{"dp.st.", "doppler-token", nameByte, 40, 0, false},
	{"ops_eyJ", "1password-token", base64URL | base64Std, 80, 0, false},
	{"AGE-SECRET-KEY-1", "age-key", upper | digit, 58, 0, false},

	{"xoxb-", "slack-token", alnum | dash, 10, 0, true},
	{"xoxp-", "slack-token", alnum | dash, 10, 0, true},
	{"xoxa-", "slack-token", alnum | dash, 10, 0, true},
	{"xoxc-", "slack-token", alnum | dash, 10, 0, true},
	{"xoxe-", "slack-token", alnum | dash, 10, 0, true},
	{"xoxr-", "slack-token", alnum | dash, 10, 0, true},
	{"xoxs-", "slack-token", alnum | dash, 10, 0, true},
	{"xapp-1-", "slack-token", alnum | dash, 10, 0, true},
	{"hooks.slack.com/services/", "slack-webhook", alnum | plusSlash, 30, 0, false},
	{"discord.com/api/webhooks/", "discord-webhook", base64URL | plusSlash, 60, 0, false},
	{"sk_live_", "stripe-key", alnum, 16, 0, false},
	{"sk_test_", "stripe-key", alnum, 16, 0, false},
	{"rk_live_", "stripe-key", alnum, 16, 0, false},
	{"rk_test_", "stripe-key", alnum, 16, 0, false},
	{"whsec_", "webhook-secret", base64Std, 24, 0, false},
	{"sq0atp-", "square-token", base64URL, 22, 0, false},
	{"sq0csp-", "square-token", base64URL, 22, 0, false},
	{"shpat_", "shopify-token", alnum, 32, 0, false},
	{"shpca_", "shopify-token", alnum, 32, 0, false},
	{"shppa_", "shopify-token", alnum, 32, 0, false},
	{"shpss_", "shopify-token", alnum, 32, 0, false},
	{"SG.", "sendgrid-key", nameByte, 60, 72, false},
	{"xkeysib-", "brevo-key", alnum | dash, 64, 0, false},
	{"lin_api_", "linear-key", alnum, 32, 0, false},
	{"ntn_", "notion-token", alnum, 40, 0, false},
	{"figd_", "figma-token", base64URL, 32, 0, false},
	{"PMAK-", "postman-key", alnum | dash, 50, 0, false},
	{"sntrys_", "sentry-token", base64URL | base64Std, 40, 0, false},
	{"sntryu_", "sentry-token", alnum, 40, 0, false},
	{"glsa_", "grafana-token", alnum | underscore, 32, 0, true},
	{"glc_eyJ", "grafana-token", base64Std, 32, 0, false},
	{"NRAK-", "newrelic-key", upper | digit, 27, 0, false},
}

// anchor prefers the bytes around the prefix's first punctuation, which are
// rarer than three letters. Prefixes that extend one another share it.
func (t *token) anchor() int {
	return max(0, strings.IndexAny(t.prefix, "-_.")-2)
}

func (sc *scanner) token(t *token, from int) {
	if !startsWord(sc.s, from) {
		return
	}
	s, body := sc.s, from+len(t.prefix)
	if t.max > 0 {
		s = clip(s, body+t.max+1)
	}
	to := skip(s, body, t.body)
	if t.max > 0 && (to-body > t.max || runsOn(sc.s, to)) {
		return
	}
	if s[to-1] == '.' { // ends the sentence
		to--
	}
	if to-body < t.min || t.loose && readsAsName(s[body:to]) {
		return
	}
	sc.settle(from, to, t.kind)
}

// readsAsName reports whether s is lower-case words joined by punctuation, as in
// sk-learn-compatible-estimators.
func readsAsName(s []byte) bool {
	if has(s, upper) || !has(s, dash|underscore) {
		return false
	}
	digits := 0
	for _, c := range s {
		if is(c, digit) {
			digits++
		}
	}
	return digits < 5
}

// jwt finds a JSON Web Token: three parts when signed, five when encrypted.
func (sc *scanner) jwt(from int) {
	s := sc.s
	if !startsWord(s, from) {
		return
	}
	to := skip(s, from, base64URL)
	if to-from < 12 || at(s, to) != '.' {
		return
	}
	header, parts := to, 1
	for parts < 5 && at(s, to) == '.' && (is(at(s, to+1), base64URL) || parts == 1 && at(s, to+1) == '.') {
		to = skip(s, to+1, base64URL)
		parts++
	}
	if parts >= 3 && to-header >= 12 {
		sc.settle(from, to, "jwt")
	}
}

// telegram finds a bot's token, whose number comes before the colon.
func (sc *scanner) telegram(colon int) {
	s := sc.s
	from, to := skipBack(s, colon, digit, 13), skip(s, colon+1, base64URL)
	if n := colon - from; n >= 8 && n <= 12 && to-colon > 33 && to-colon <= 36 {
		sc.settle(from, to, "telegram-token")
	}
}
