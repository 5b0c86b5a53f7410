package detect

import (
	"slices"
	"strings"
)

// Prompt is JSON for a model's prompt. It leaves whole what the provider itself must use: the
// address of an image, a file or an MCP server that it calls, and the values that a schema allows.
// It remembers what it found in the tenant's earlier prompts.
func (d *Detector) Prompt(tenant string, raw []byte, replace Replace) (out []byte, changed bool) {
	w := newWalker(d, replace)
	w.prompt, w.tenant = true, tenant
	defer func() {
		w.prompt = false
		w.release()
	}()
	return w.rewrite(raw)
}

// usedByProvider decides on a string of the prompt itself, not of JSON inside one of its strings.
func (w *walker) usedByProvider(name, value string) bool {
	top := len(w.open) - 1
	switch name {
	case "enum", "const":
		return w.isWithin("tools", "functions", "response_format", "format", "output_format") &&
			w.isWithin("parameters", "input_schema", "inputSchema", "parametersJsonSchema", "schema")
	case "image_url", "file_url", "document_url":
		return isWebAddress(value) && w.isPart(top)
	case "server_url":
		return isWebAddress(value) && w.isListed(top, "tools")
	case "url", "fileUri", "file_uri":
		switch holder := w.open[top]; holder.name {
		case "mcp_servers":
			return isWebAddress(value) && w.isListed(top, "mcp_servers")
		case "image_url", "video_url", "audio_url", "source", "fileData", "file_data":
			return isWebAddress(value) && w.isPart(top-1)
		default:
			return isWebAddress(value) && w.isPart(top) && holder.shape&mediaBlock != 0
		}
	}
	return false
}

func (w *walker) isWithin(names ...string) bool {
	return slices.ContainsFunc(w.open, func(c container) bool { return slices.Contains(names, c.name) })
}

// isPart reports whether the open container at depth is an entry in a list of a message's parts.
func (w *walker) isPart(depth int) bool {
	name := w.open[depth].name
	return (name == "content" || name == "parts" || name == "output") && !w.open[depth-1].object
}

// isListed reports whether the open container at depth is an entry in one of the request's own lists.
func (w *walker) isListed(depth int, list string) bool {
	const entryDepth = 3 // the request, the list, the entry
	return depth == entryDepth && w.open[depth].name == list && !w.open[depth-1].object
}

func isWebAddress(s string) bool {
	return (strings.HasPrefix(s, "https:") || strings.HasPrefix(s, "http:")) && !strings.Contains(s, " ")
}
