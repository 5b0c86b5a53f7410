package rawjson_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

func TestGet(t *testing.T) {
	value := bus.JSON(` { "\u0061" : [ 1.50 , {"b": null} ] } `)
	assert.Equal(t, "1.50", string(rawjson.Get(value, "a", "0")))
	assert.Equal(t, "null", string(rawjson.Get(value, "a", "1", "b")))
	assert.Nil(t, rawjson.Get(value, "a", "2"))
	assert.Nil(t, rawjson.Get(value, "a", "0", "b"))
}

func TestEqual(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{`{"a":[1e2,"é"],"b":null}`, `{ "b": null, "a": [100.0, "\u00e9"] }`}: true,
		{`9007199254740993`, `9007199254740992`}:                              false,
		{`1e999999999`, `2e999999999`}:                                        false,
		{`[1,2]`, `[2,1]`}:                                                    false,
		{`{"a":null}`, `{}`}:                                                  false,
		{`[]`, `{}`}:                                                          false,
		{`true`, `false`}:                                                     false,
		{`null`, ``}:                                                          false,
		{`"1"`, `1`}:                                                          false,
	} {
		assert.Equal(t, want, rawjson.Equal(bus.JSON(pair[0]), bus.JSON(pair[1])), pair)
		assert.Equal(t, want, rawjson.Equal(bus.JSON(pair[1]), bus.JSON(pair[0])), pair)
	}
}

func TestAnObjectKeepsWhatIsNotChanged(t *testing.T) {
	const text = `{ "a" : 1.50 ,"\u0062":null, "b":2 }`
	o := rawjson.ObjectOf([]byte(text))
	assert.Equal(t, "null", string(o.Get("b")))
	assert.Equal(t, "2", string(o.NonNull("b")))
	assert.Equal(t, `{ "a" : 1.50 ,"\u0062":3,"c":[]}`, string(o.With("b", bus.JSON("3")).With("c", rawjson.List()).JSON()))
	renamed, _ := o.Renamed("a", "z")
	assert.Equal(t, `{ "z" : 1.50 ,"\u0062":null, "b":2 }`, string(renamed.JSON()))
	assert.Equal(t, text, string(o.JSON()))
	for _, broken := range []string{``, `{`, `{"a":1,}`, `{"a":1]`, `{} {}`, `{"a"}`, `[1,]`, `[1] 2`, `"a"`} {
		assert.Nil(t, rawjson.ObjectOf([]byte(broken)), broken)
		assert.Nil(t, rawjson.Items([]byte(broken)), broken)
	}
}

func FuzzValue(f *testing.F) {
	f.Add([]byte(` { "\u0061" : [ 1.50 , {"b": null} ] , "c":"` + strings.Repeat(`text\n`, 100) + `" } `))
	f.Fuzz(func(t *testing.T, text []byte) {
		object := rawjson.ObjectOf(text)
		if bus.CheckJSON(text) != nil {
			return
		}
		value := bus.Compact(text)
		require.True(t, rawjson.Equal(value, rawjson.Canonical(value)))
		if rawjson.IsObject(value) {
			require.True(t, rawjson.Equal(value, bus.Compact(object.JSON())))
		}
	})
}
