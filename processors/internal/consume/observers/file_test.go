package observers

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
)

func newFile(t *testing.T, path string) Sink {
	sink, err := NewFile(FileConfig{Path: path})
	require.NoError(t, err)
	return sink
}

func contents(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

func TestFileRemovesOnlyATornRecord(t *testing.T) {
	record := string(call("acme", bus.BeforeTool, strings.Repeat("x", 900)).Encode())
	for before, kept := range map[string]string{
		"":                           "",
		record + "\r\n":              record + "\r\n",
		record + "\n" + record[:800]: record + "\n",
		record[:5]:                   "",
		record:                       record + "\n",
		"someone's notes":            "someone's notes\n",
		`{"other": "half`:            `{"other": "half` + "\n",
	} {
		path := filepath.Join(t.TempDir(), "audit.jsonl")
		require.NoError(t, os.WriteFile(path, []byte(before), 0o600))
		require.NoError(t, newFile(t, path).Deliver(t.Context(), twoEntries[:1]))
		assert.Equal(t, kept+"{\"n\":12.0}\n", contents(path))
	}
}

func TestFileSurvivesRotation(t *testing.T) {
	server, path := startServer(t), filepath.Join(t.TempDir(), "new", "audit.jsonl")
	g := startGroup(t, server, Observer{Name: "o", Sink: newFile(t, path)})
	for i, rotate := range []func() error{
		func() error { return os.Rename(path, path+".1") },
		func() error { return os.Truncate(path, 0) },
		func() error { return os.Remove(path) },
	} {
		record := call("acme", bus.BeforeTool, "search")
		server.Store(record)
		server.Await("the line", func() bool { return g.count("o", "delivered") > i })
		assert.Equal(t, string(record.Encode())+"\n", contents(path))
		require.NoError(t, rotate())
	}
	server.StoreText("hookrail.audit.a.b.before_tool", "{\n \"type\": \""+bus.RecordType+"\"\n}")
	server.Await("a record on one line", func() bool { return contents(path) == `{"type":"`+bus.RecordType+"\"}\n" })
}

func TestTwoObserversCannotShareAFile(t *testing.T) {
	err := Check([]Observer{{Name: "a", Sink: newFile(t, "x.jsonl")}, {Name: "b", Sink: newFile(t, "./x.jsonl")}})
	require.EqualError(t, err, `the observers "a" and "b" write to the same file`)
}
