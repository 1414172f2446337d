package action

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Digest returns the digest of a payload, which is one JSON text: the SHA-256, in
// hex, of its RFC 8785 form.
//
// The format allows no number but an integer within ±(2^53-1), so the others are
// converted first, by their exact decimal value. One that equals such an integer
// becomes it: 1.0 is 1. Any other becomes a string in JavaScript's layout, with no
// digit rounded away: 1.50 is "1.5", and 0.00000001 is "1e-8".
//
// Repeated keys, lone surrogates and nesting past 128 levels are errors.
func Digest(payload []byte) (string, error) {
	v, err := new(parser).parse(payload)
	if err == nil {
		err = convertNumbers(&v)
	}
	if err != nil {
		return "", err
	}
	return sum(v.appendTo(make([]byte, 0, len(payload)))), nil
}

// ID computes the id of a capsule, whatever id it claims. It checks only what the id
// depends on; [Verify] checks the rest.
func ID(capsule []byte) (string, error) {
	v, err := new(parser).parse(capsule)
	if err != nil {
		return "", err
	}
	return idOf(v)
}

func idOf(v value) (string, error) {
	if v.kind != kindObject {
		return "", errors.New("an action capsule is a JSON object")
	} else if code, detail := formatFault(v); code != "" {
		return "", errors.New(detail)
	} else if holds(&v, kindFloat) || holds(&v, kindUnsafe) {
		return "", errors.New("an action capsule's numbers must be integers within ±(2^53-1)")
	}
	return sum(v.appendObject(make([]byte, 0, 1024), true)), nil
}

// formatFault says why the id rule of format 4 does not apply to v, if it does not.
func formatFault(v value) (code, detail string) {
	switch version, rule := v.str("format_version"), v.get("canonicalization_id"); {
	case version == "2":
		return "unsupported_format_version", "this is format 2, whose id does not cover the parent link; only format 4 is read"
	case version == "1" || version == "3":
		return "unsupported_format_version", "this is format " + version + ", which is withdrawn; only format 4 is read"
	case version != "4":
		return "unsupported_format_version", "format_version is " + quote(version) + "; only format 4 is read"
	case !rule.present():
		return "canonicalization_id_missing", `format 4 needs canonicalization_id "jcs"`
	case rule.kind != kindString:
		return "canonicalization_id_not_string", `canonicalization_id must be the string "jcs"`
	case rule.text != "jcs":
		return "canonicalization_profile_mismatch", "canonicalization_id is " + quote(rule.text) + `; format 4 needs "jcs"`
	}
	return "", ""
}

func holds(v *value, k kind) bool {
	for i := range v.items {
		if m := &v.items[i]; m.kind == k || len(m.items) > 0 && holds(m, k) {
			return true
		}
	}
	return false
}

func sum(text []byte) string {
	hash := sha256.Sum256(text)
	var digits [64]byte
	hex.Encode(digits[:], hash[:])
	return string(digits[:])
}

func isDigest(s string) bool {
	const digits = 1<<10 - 1 | (1<<6-1)<<('a'-'0') // a bit for each character, from '0'
	all := uint64(1)
	for i := range len(s) {
		all &= digits >> (s[i] - '0')
	}
	return len(s) == 64 && all == 1
}

func convertNumbers(v *value) (err error) {
	if v.kind == kindFloat || v.kind == kindUnsafe {
		v.kind, v.text, err = convertNumber(v.text)
	}
	for i := 0; i < len(v.items) && err == nil; i++ {
		err = convertNumbers(&v.items[i])
	}
	return err
}

func convertNumber(literal string) (kind, string, error) {
	mantissa, exponent, scaled := strings.Cut(strings.ToLower(literal), "e")
	sign := ""
	if mantissa[0] == '-' {
		sign, mantissa = "-", mantissa[1:]
	}
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimLeft(whole+fraction, "0")
	point := int64(len(digits) - len(fraction)) // the value is 0.digits × 10^point
	if digits = strings.TrimRight(digits, "0"); digits == "" {
		return kindInteger, "0", nil
	}
	if scaled {
		e, err := strconv.ParseInt(exponent, 10, 32)
		if err != nil {
			return 0, "", fmt.Errorf("the exponent of %s does not fit in 32 bits", quote(literal))
		}
		point += e
	}
	switch n := int64(len(digits)); {
	case n <= point && point <= 21:
		if digits += strings.Repeat("0", int(point-n)); safe(digits) {
			return kindInteger, sign + digits, nil
		}
	case 0 < point && point <= 21:
		digits = digits[:point] + "." + digits[point:]
	case -6 < point && point <= 0:
		digits = "0." + strings.Repeat("0", int(-point)) + digits
	case n == 1:
		digits = fmt.Sprintf("%se%+d", digits, point-1)
	default:
		digits = fmt.Sprintf("%s.%se%+d", digits[:1], digits[1:], point-1)
	}
	return kindString, sign + digits, nil
}
