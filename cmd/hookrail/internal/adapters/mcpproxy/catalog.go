package mcpproxy

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

const (
	listTimeout  = 10 * time.Second
	maxListPages = 1000
)

// definition is a tool as the server lists it. The zero value is a tool that it does not list.
type definition struct {
	hints, input, output object
}

// catalog learns tools from every answer to tools/list. Answers and notices of
// a change reach it in the server's order, so it never holds a stale tool.
type catalog struct {
	listing singleflight.Group

	mu       sync.Mutex
	expected []string
	tools    map[string]definition
}

func (c *catalog) expect(id bus.JSON) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.expected = append(c.expected[max(0, len(c.expected)-maxOpenRequests):], idKey(id))
}

// learn reads a result if it is a list of tools that was expected.
func (c *catalog) learn(id, result bus.JSON) {
	c.mu.Lock()
	defer c.mu.Unlock()
	at := slices.Index(c.expected, idKey(id))
	if at < 0 {
		return
	}
	c.expected = slices.Delete(c.expected, at, at+1)
	if c.tools == nil {
		c.tools = map[string]definition{}
	}
	for _, element := range rawjson.Items(rawjson.ObjectOf(result).NonNull("tools")) {
		tool := rawjson.ObjectOf(element)

		c.tools[tool.Text("name")] = definition{tool.Object("annotations"), tool.Object("inputSchema"), tool.Object("outputSchema")}
	}
}

func (c *catalog) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tools = nil
}

func (c *catalog) remove(tools []bus.JSON) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, tool := range tools {
		delete(c.tools, rawjson.ObjectOf(tool).Text("name"))
	}
}

func (c *catalog) find(name string) (definition, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	tool, found := c.tools[name]
	return tool, found
}

// define returns a tool's definition, and asks the server for it if need be.
func (s *session) define(ctx context.Context, name string, meta object) (tool definition, found bool) {
	if tool, found := s.catalog.find(name); found {
		return tool, true
	}
	// Other calls share the listing, so it outlives this call's cancellation.
	listed := s.catalog.listing.DoChan("", func() (any, error) {
		ctx, cancel := context.WithTimeout(s.life, listTimeout)
		defer cancel()
		s.listTools(ctx, meta)
		return struct{}{}, nil
	})
	select {
	case <-listed:
	case <-ctx.Done():
	}
	return s.catalog.find(name)
}

func (s *session) listTools(ctx context.Context, meta object) {
	var params object
	if meta.NonNull(metaVersion) != nil {
		params = params.With("_meta", meta.With("progressToken", nil).JSON())
	}
	for range maxListPages {
		page := s.ask(ctx, request(nil, methodList, params), nil)
		if page.failure != nil {
			s.Logger.Warn("the MCP server did not list its tools, so unlisted ones count as destructive")
		}
		cursor := rawjson.ObjectOf(page.result).Text("nextCursor")
		if cursor == "" {
			return
		}
		params = params.With("cursor", bus.String(cursor))
	}
}
