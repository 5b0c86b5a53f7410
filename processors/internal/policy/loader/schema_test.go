package loader

import (
	"bytes"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
	public "github.com/hookrail/hookrail/processors/internal/loader"
)

func TestSchemaInDocsIsFresh(t *testing.T) {
	want, err := Schema(nil)
	require.NoError(t, err)
	kept, err := os.ReadFile("../../../../docs/hookrail.schema.json")
	require.NoError(t, err)
	assert.True(t, bytes.Equal(want, bytes.ReplaceAll(kept, []byte("\r"), nil)),
		"the schema is stale; in the repository's root, run: go run ./cmd/hookrail schema > docs/hookrail.schema.json")
}

func TestSchemaHasEveryObserverType(t *testing.T) {
	field, _ := reflect.TypeFor[observerEntry]().FieldByName("Type")
	assert.ElementsMatch(t, strings.Split(field.Tag.Get("enum"), ","), slices.Collect(maps.Keys(observerTypes())))
}

func TestSchemaAgreesWithTheLoader(t *testing.T) {
	type tree struct {
		Size  int    `yaml:"size"`
		Parts []tree `yaml:"parts"`
	}
	options := Options{
		Types: OwnTypes{"own": public.Type(hooktype.Define(func(tree, hooktype.Env) (hooktype.Spec, error) {
			return hooktype.Spec{Hook: processors.Func(nil)}, nil
		}))},
		LookupEnv: func(string) (string, bool) { return "10", true },
	}
	text, err := Schema(options.Types)
	require.NoError(t, err)
	resource, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	require.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("schema.json", resource))
	schema, err := compiler.Compile("schema.json")
	require.NoError(t, err)

	for text, valid := range map[string]bool{
		`hooks: [{name: a, type: deny, tools: x, points: before_tool, timeout: 1m30s}]`:    true,
		`hooks: [{name: a, type: token_limit, with: {limit: "${N}"}}]`:                     true,
		`hooks: [{name: a, type: set, with: {tool.args.a: true, extra.b: tool.name}}]`:     true,
		`hooks: [{name: a, type: answer, with: {output: {a: [1]}}}]`:                       true,
		`hooks: [{name: a, type: own, with: {size: 1, parts: [{size: 2}]}}]`:               true,
		`{audit: {mode: strict}, observers: [{name: a, type: file, with: {path: a.log}}]}`: true,
		`hoks: []`:                       false,
		`hooks: [{type: deny}]`:          false,
		`hooks: [{name: a, type: dney}]`: false,
		`hooks: [{name: a, type: deny, with: {limit: 1}}]`:                 false,
		`hooks: [{name: a, type: deny, points: [before]}]`:                 false,
		`hooks: [{name: a, type: deny, timeout: 5}]`:                       false,
		`hooks: [{name: a, type: own, with: {size: large}}]`:               false,
		`audit: {mode: fast}`:                                              false,
		`observers: [{name: a, type: file, with: {path: a, batch: true}}]`: false,
	} {
		var document any
		require.NoError(t, yaml.Unmarshal([]byte(text), &document))
		assert.Equal(t, valid, schema.Validate(document) == nil, "schema: %s", text)
		_, err := Parse("c.yaml", []byte(text), options)
		assert.Equal(t, valid, err == nil, "loader: %s: %v", text, err)
	}
}
