package modelapi

import (
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/hookrail/hookrail/agentclient/modelapi/internal/wire"
)

// route says whether a request is checked, passed on unchecked, or refused.
func (t *Transport) route(req *http.Request) (endpoint wire.Endpoint, checked bool, refused *refusal) {
	urlPath, isUpgrade := req.URL.Path, req.Header.Get("Upgrade") != ""
	endpoint, found, exact := wire.Find(urlPath)
	switch {
	case req.URL.Opaque != "" || !isPlain(urlPath) || found != exact || found && req.URL.RawPath != "":
		return endpoint, false, &refusal{http.StatusForbidden, codeNotCovered, "Hookrail refuses this spelling of the path, " +
			"which a provider could read in another way. Write it in the provider's own letter case, with no escapes, dots, doubled slashes or slash at the end."}
	case found && req.Method == http.MethodPost && !isUpgrade:
		return endpoint, true, nil
	case t.isUnchecked(urlPath):
		return endpoint, false, nil
	case isUpgrade:
		refused = notCovered("Hooks cannot see what passes over a WebSocket")
		if found {
			// On this status, and no other, clients such as Codex go on over HTTP.
			refused.status = http.StatusUpgradeRequired
		}
		return endpoint, false, refused
	case listsModels(req):
		return endpoint, false, nil
	}
	return endpoint, false, notCovered("Hooks cover Chat Completions, Responses and Messages, and not this endpoint")
}

// isPlain reports whether every server would take a decoded path for the same one.
func isPlain(urlPath string) bool {
	return path.Clean(urlPath) == urlPath && !strings.HasSuffix(urlPath, ".") && !strings.ContainsFunc(urlPath, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`%\;?#`, r)
	})
}

func listsModels(req *http.Request) bool {
	reads := req.Method == http.MethodGet || req.Method == http.MethodHead || req.Method == ""
	return reads && (req.Body == nil || req.Body == http.NoBody) &&
		endsWithAny(req.URL.Path, []string{"/models", "/models/*", "/models/*/*"})
}

func (t *Transport) isUnchecked(urlPath string) bool {
	return endsWithAny(urlPath, t.options.Unchecked)
}

func endsWithAny(urlPath string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return wire.EndsWith(urlPath, pattern) })
}
