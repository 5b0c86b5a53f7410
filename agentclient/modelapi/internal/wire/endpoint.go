package wire

import (
	"path"
	"strings"
)

// Endpoint is a path whose calls pass through the hooks.
type Endpoint struct {
	api *API
	// Generates is false where an assistant's message could not stand in for the reply.
	Generates bool
	// Free is true where the provider charges no tokens.
	Free bool

	// model is the model that the path names, and deployment Azure's name for one.
	model, deployment string
	streams           bool
}

// Find returns the endpoint that urlPath ends with, in any letter case. exact is false if the case differs.
func Find(urlPath string) (endpoint Endpoint, found, exact bool) {
	ends := func(pattern string) bool {
		if found = EndsWith(strings.ToLower(urlPath), strings.ToLower(pattern)); found {
			exact = EndsWith(urlPath, pattern)
		}
		return found
	}
	const vertex = "/publishers/anthropic/models/"
	model := strings.TrimSuffix(path.Base(urlPath), urlPath[max(strings.LastIndexByte(urlPath, ':'), 0):])
	switch {
	case ends("/chat/completions"):
		endpoint = Endpoint{api: chatAPI(), Generates: true}
	case ends("/responses"):
		endpoint = Endpoint{api: responsesAPI(), Generates: true}
	case ends("/responses/compact"):
		endpoint = Endpoint{api: responsesAPI()}
	case ends("/responses/input_tokens"):
		endpoint = Endpoint{api: responsesAPI(), Free: true}
	case ends("/v1/messages"):
		endpoint = Endpoint{api: messagesAPI(), Generates: true}
	case ends("/v1/messages/count_tokens"), ends(vertex + "count-tokens:rawPredict"):
		endpoint = Endpoint{api: messagesAPI(), Free: true}
	case ends(vertex + "*:rawPredict"):
		endpoint = Endpoint{api: messagesAPI(), Generates: true, model: model}
	case ends(vertex + "*:streamRawPredict"):
		endpoint = Endpoint{api: messagesAPI(), Generates: true, model: model, streams: true}
	}
	if _, rest, ok := strings.Cut(urlPath, "/deployments/"); ok {
		endpoint.deployment, _, _ = strings.Cut(rest, "/")
	}
	return endpoint, found, exact
}

// EndsWith matches whole segments at the end of a path, as a base URL may have a path of its own.
func EndsWith(urlPath, pattern string) bool {
	start := len(urlPath)
	for range strings.Count(pattern, "/") {
		if start = strings.LastIndexByte(urlPath[:start], '/'); start < 0 {
			return false
		}
	}
	matched, err := path.Match(pattern, urlPath[start:])
	return matched && err == nil
}
