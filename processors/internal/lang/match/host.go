package match

import (
	"errors"
	"net/netip"
	"strings"
	"unicode"

	"golang.org/x/net/idna"
)

// maxHostBytes is well above DNS's 253, and bounds Punycode's quadratic work.
const maxHostBytes = 1024

// Host reports whether the host of rawURL matches glob. Letter case, the port,
// userinfo and a trailing dot are ignored, the scheme may be missing, and
// international names are compared in their ASCII form. Where URL parsers could
// disagree about the host it returns an error, which never quotes the URL.
func Host(rawURL, glob string) (bool, error) {
	authority, err := authorityOf(strings.TrimSpace(rawURL))
	if err != nil || authority == "" {
		return false, err
	}
	host, err := hostOf(authority)
	if err != nil {
		return false, err
	}
	if addr, err := netip.ParseAddr(strings.Trim(glob, "[]")); err == nil {
		return addr.Unmap().String() == host, nil
	}
	if glob, err = asciiName(glob); err != nil {
		return false, errors.New("the host glob is not a valid name")
	}
	return Glob(glob, host), nil
}

func authorityOf(url string) (string, error) {
	if strings.ContainsFunc(url, unicode.IsControl) {
		return "", errors.New("the URL holds a control character")
	}
	scheme, rest, _ := strings.Cut(url, ":")
	scheme = strings.ToLower(scheme)
	needsHost := false
	switch scheme {
	case "http", "https", "ws", "wss", "ftp":
		needsHost = true
	case "data", "mailto", "about", "javascript":
		return "", nil
	}
	if strings.HasPrefix(rest, "//") && strings.Trim(scheme, "abcdefghijklmnopqrstuvwxyz0123456789+-.") == "" {
		url = rest
	} else if needsHost {
		return "", errors.New("the URL's scheme is not followed by //")
	}
	url, slashes := strings.CutPrefix(url, "//")
	if end := strings.IndexAny(url, "/?#"); end >= 0 {
		url = url[:end]
	}
	if url == "" && slashes && scheme != "file" {
		return "", errors.New("the URL has no host after //")
	}
	return url, nil
}

func hostOf(authority string) (string, error) {
	switch {
	case strings.ContainsAny(authority, `\ `):
		return "", errors.New("the URL has a backslash or a space before its path")
	case strings.Count(authority, "@") > 1:
		return "", errors.New("the URL has more than one @ before its path")
	}
	host := authority[strings.IndexByte(authority, '@')+1:]
	if colon := strings.LastIndexByte(host, ':'); colon > strings.LastIndexByte(host, ']') {
		if !digits(host[colon+1:]) {
			return "", errors.New("the URL's port is not a number")
		}
		host = host[:colon]
	}
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		addr, err := netip.ParseAddr(host[1 : len(host)-1])
		if err != nil || !addr.Is6() {
			return "", errors.New("the URL's host is not a valid IPv6 address")
		}
		return addr.WithZone("").Unmap().String(), nil
	}
	if len(host) > maxHostBytes {
		return "", errors.New("the URL's host is longer than 1024 bytes")
	}
	host, err := asciiName(host)
	if err != nil || host == "" || strings.HasSuffix(host, ".") || strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "" {
		return "", errors.New("the URL's host is not a valid name")
	}
	// Some clients read 127.1, 0x7f000001 and 0177.0.0.1 as addresses, some as names.
	if last := host[strings.LastIndexByte(host, '.')+1:]; digits(last) || strings.HasPrefix(last, "0x") && strings.Trim(last[2:], "0123456789abcdef") == "" {
		if _, err := netip.ParseAddr(host); err != nil {
			return "", errors.New("the URL's host is a number but not a plain IPv4 address")
		}
	}
	return host, nil
}

func asciiName(name string) (string, error) {
	name, err := idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false)).ToASCII(name)
	return strings.TrimSuffix(name, "."), err
}

func digits(s string) bool {
	return strings.Trim(s, "0123456789") == ""
}
