package table

import (
	"errors"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/go-json-experiment/json"
)

// FormatVersion starts every stored value.
const FormatVersion = 1

// ErrFormat means that a value has another version, or is damaged.
var ErrFormat = errors.New("the stored state is in a format that this version of Hookrail cannot read")

// stored is the form of every value that is not encrypted.
type stored[T any] struct {
	Version int `json:"v"`
	Value   T   `json:"value"`
}

var AnyText = jsontext.AllowInvalidUTF8(true)

func Encode[T any](value T) ([]byte, error) {
	return json.Marshal(&stored[T]{FormatVersion, value}, AnyText)
}

func Decode[T any](data []byte) (T, error) {
	var s stored[T]
	if err := json.Unmarshal(data, &s, AnyText); err != nil || s.Version != FormatVersion {
		return s.Value, ErrFormat
	}
	return s.Value, nil
}
