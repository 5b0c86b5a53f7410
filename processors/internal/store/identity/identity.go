// Package identity names events, their content and users' text in a form that fits a subject.
package identity

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"errors"
	"strconv"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/rawjson"
)

var Base32 = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// Framed joins texts so that no two lists give the same bytes.
func Framed(to []byte, parts ...string) []byte {
	for _, part := range parts {
		to = append(binary.AppendUvarint(to, uint64(len(part))), part...)
	}
	return to
}

// Digest turns users' text into one token of a subject.
func Digest(parts ...string) string {
	sum := sha256.Sum256(Framed(make([]byte, 0, 256), parts...))
	return Base32.EncodeToString(sum[:20])
}

func Nonce() string {
	var random [5]byte
	_, _ = rand.Read(random[:]) // It never fails.
	return Base32.EncodeToString(random[:])
}

func Of(e *bus.Event) string { return Digest(e.Tenant, e.Agent, e.Source, e.ID) }

// Content digests the point with the tool, model, handoff and result.
func Content(e *bus.Event) string {
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	usage := func(u *bus.Usage) string {
		if u == nil {
			return ""
		}
		return number(u.InputTokens) + " " + number(u.OutputTokens) + " " + number(u.CachedInputTokens) + " " + number(u.CacheWriteTokens)
	}
	tool, model, handoff, result := &e.Tool, &e.Model, &e.Handoff, &e.Result
	text := Framed(make([]byte, 0, 256), string(e.Point),
		tool.Name, tool.Annotations.Kind, strconv.FormatBool(tool.Annotations.Destructive), strconv.FormatBool(tool.Annotations.ReadOnly),
		model.Name, number(model.Iteration), number(model.ContextTokens), number(model.MaxOutputTokens), usage(&model.RunUsage),
		handoff.Target, handoff.Reason, handoff.From,
		result.Error, result.HandledBy, strconv.FormatFloat(result.DurationMS, 'g', -1, 64), usage(result.Usage))
	hash := sha256.New()
	for _, value := range [...]bus.JSON{tool.Args, model.Prompt, handoff.Context, result.Output} {
		value = rawjson.Canonical(value)
		hash.Write(binary.AppendUvarint(text, uint64(len(value))))
		hash.Write(value)
		text = text[:0]
	}
	hash.Write(Framed(text, tool.Paths...))
	return Base32.EncodeToString(hash.Sum(text)[:20])
}

// ErrOtherContent means that an event's identity is known with other content.
var ErrOtherContent = errors.New("an event with this source and id was already sent with other content")
