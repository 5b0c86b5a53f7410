package tokens

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hookrail/hookrail/bus"
)

func TestMediaIsNotCountedAsText(t *testing.T) {
	image := strings.Repeat("QUJD", 100_000)
	estimate := func(prompt, value string) int64 { return Estimate(bus.JSON(strings.ReplaceAll(prompt, "%s", value))) }
	for name, prompt := range map[string]string{
		"OpenAI":    `{"image_url":{"url":"data:image/png;base64,%s"}}`,
		"Anthropic": `{"source":{"data":"%s"}}`,
		"Bedrock":   `{"image":{"format":"png","source":{"bytes":"%s"}}}`,
		"Ollama":    `{"role":"user","images":["%s","%s"]}`,
		"LangChain": `{"type":"image","base64":"%s"}`,
	} {
		assert.Less(t, estimate(prompt, image), int64(5), name)
	}
	assert.EqualValues(t, 100_000, estimate(`{"content":"%s"}`, image), "base64 in a message's text is charged")
	assert.EqualValues(t, 100_000, estimate(`[{"images":[]},"%s"]`, image), "a name ends with its object")
	assert.EqualValues(t, 1000, estimate(`{"data":"%s"}`, strings.Repeat("你好世界", 1000)), "text with no spaces is not base64")
}

func TestAnEscapeCountsAsOneCharacter(t *testing.T) {
	for _, fourChars := range []string{`a\n\"é`, `\\\\\n\\`, `\\u\\\"`, `\u00e9\ud83d\ude00\t\/`} {
		for _, times := range []int{1, 200} {
			assert.EqualValues(t, times, Estimate([]byte(`{"a": ["`+strings.Repeat(fourChars, times)+`"]}`)), fourChars)
		}
	}
}
