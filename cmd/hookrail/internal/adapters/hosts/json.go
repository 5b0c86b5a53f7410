package hosts

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

// elements returns the elements of a list, or any other value as a list of one.
func elements(value bus.JSON) []bus.JSON {
	if list := rawjson.Items(value); list != nil || len(value) == 0 || rawjson.Kind(value) == 'n' {
		return list
	}
	return []bus.JSON{value}
}

// unwrapped returns the JSON that a string holds, or else the value as it is.
func unwrapped(value bus.JSON) bus.JSON {
	if inner := bus.JSON(bus.Text(value)); rawjson.IsString(value) && rawjson.IsObject(inner) && bus.CheckJSON(inner) == nil {
		return inner
	}
	return value
}

// encode panics on a value that is not JSON, which Answer turns into a denial.
func encode[Reply any](reply Reply) bus.JSON {
	text, err := json.Marshal(reply, asWritten)
	if err != nil {
		panic(err)
	}
	return text
}

func digest(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}
