package cli

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// table prints aligned columns. Cells are made printable, and an empty one shows as a dash.
type table struct{ writer *tabwriter.Writer }

func newTable(out io.Writer, headings ...string) *table {
	t := &table{tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)}
	t.row(headings...)
	return t
}

func (t *table) row(cells ...string) {
	shown := make([]string, len(cells))
	for i, cell := range cells {
		if shown[i] = printable(cell); cell == "" {
			shown[i] = "-"
		}
	}
	// A failed write comes back from flush.
	_, _ = fmt.Fprintln(t.writer, strings.Join(shown, "\t"))
}

func (t *table) flush() error { return t.writer.Flush() }

// printJSON prints one indented value.
func printJSON[T any](out io.Writer, value T) error {
	err := json.MarshalWrite(out, value, jsontext.WithIndent("  "), json.Deterministic(true),
		jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))
	if err == nil {
		_, err = io.WriteString(out, "\n")
	}
	return err
}
