package mcpproxy

import (
	"encoding/base64"
	"net/http"
	"strconv"
	"strings"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

const (
	headerSession = "Mcp-Session-Id"
	headerVersion = "Mcp-Protocol-Version"

	maxSchemaDepth = 32
)

// routingHeaders repeats parts of a message as headers, which servers require
// since 2026-07-28. They come from the call as the hooks left it.
func routingHeaders(message, schema object) http.Header {
	header, params, method := http.Header{}, message.Object("params"), message.Text("method")
	version := params.Object("_meta").Text(metaVersion)
	if version == "" {
		return header
	}
	header.Set(headerVersion, version)
	header.Set("Mcp-Method", method)
	switch {
	case method == methodCall || method == methodPrompt:
		header.Set("Mcp-Name", headerValue(params.Text("name")))
	case method == methodResource:
		header.Set("Mcp-Name", headerValue(params.Text("uri")))
	case strings.HasPrefix(method, "tasks/"):
		header.Set("Mcp-Name", headerValue(params.Text("taskId")))
	}
	addArguments(header, schema, params.Object("arguments"), maxSchemaDepth)
	return header
}

// addArguments adds the arguments that the schema marks with x-mcp-header.
func addArguments(header http.Header, schema, args object, depth int) {
	for _, property := range schema.Object("properties") {
		value, inner := args.NonNull(property.Name), rawjson.ObjectOf(property.Value)
		name, text := inner.Text("x-mcp-header"), bus.Text(value)
		if rawjson.Kind(value) == '{' && depth > 0 {
			addArguments(header, inner, rawjson.ObjectOf(value), depth-1)
			continue
		}
		if number, err := strconv.ParseFloat(string(value), 64); err == nil {
			text = strconv.FormatFloat(number, 'f', -1, 64)
		}
		if name != "" && value != nil {
			header.Set("Mcp-Param-"+name, headerValue(text))
		}
	}
}

func headerValue(text string) string {
	const prefix, suffix = "=?base64?", "?="
	if text == strings.TrimSpace(text) && !strings.HasPrefix(text, prefix) &&
		!strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return text
	}
	return prefix + base64.StdEncoding.EncodeToString([]byte(text)) + suffix
}
