package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/transform"

	"github.com/hookrail/hookrail/bus"
)

// keyHeaders are where the SDKs of OpenAI, Anthropic and Azure put their API key.
var keyHeaders = [...]string{"Authorization", "X-Api-Key", "Api-Key"}

const (
	// shortestSecret is the length of the shortest key that is hidden. A shorter one, as local servers take, is also an ordinary word.
	shortestSecret = 8
	// longestKey fits the buffer of a transform.Reader.
	longestKey = 3 << 10
)

const keyRefused = `{"type":"error","error":{"type":"authentication_error","code":"provider_error",` +
	`"message":"The provider refused the key that the proxy holds."}}`

const callForbidden = `{"type":"error","error":{"type":"permission_error","code":"provider_error",` +
	`"message":"The provider does not allow this call with the key that the proxy holds."}}`

// ParseKey reads a provider's key as it was saved. Its errors do not quote it.
func ParseKey(text string) (string, error) {
	key := strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	switch {
	case key == "":
		return "", errors.New("it is empty")
	case len(key) > longestKey:
		return "", errors.New("it is over the limit of 3 KiB")
	case strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\'' }):
		return "", errors.New("it must be the key alone, as ASCII or UTF-8 text on one line, with no spaces or quotes")
	}
	return key, nil
}

// keyHolder is a transport that signs in to the provider with a key that callers never see.
type keyHolder struct {
	base http.RoundTripper
	key  string
}

func (k keyHolder) RoundTrip(req *http.Request) (*http.Response, error) {
	response, err := k.base.RoundTrip(k.withKey(req))
	if err != nil {
		// An error about a malformed response quotes it.
		return nil, errors.New(string(k.hide([]byte(err.Error()))))
	}
	for _, values := range response.Header {
		for i, value := range values {
			if len(k.key) >= shortestSecret {
				values[i] = strings.ReplaceAll(value, k.key, "[key]")
			}
		}
	}
	// A cookie could be as good as the key, and a trailer is not worth reading for it.
	response.Header.Del("Set-Cookie")
	hidden := *response
	hidden.Trailer = nil
	if hidden.Body, err = k.hiddenBody(&hidden); err != nil {
		return nil, errors.Join(err, response.Body.Close())
	}
	return &hidden, nil
}

// withKey puts the key where the caller's SDK put its own, which is where that provider reads it.
func (k keyHolder) withKey(req *http.Request) *http.Request {
	req = req.Clone(req.Context())
	name := "Authorization"
	if req.Header.Get("Anthropic-Version") != "" && req.Header.Get(name) == "" {
		name = "X-Api-Key"
	}
	for _, header := range keyHeaders[1:] {
		if req.Header.Get(header) != "" {
			name = header
		}
	}
	for _, header := range keyHeaders {
		req.Header.Del(header)
	}
	if req.Header.Set(name, k.key); name == "Authorization" {
		req.Header.Set(name, "Bearer "+k.key)
	}
	// The base transport then asks for gzip and decodes it, so that the reply can be searched for the key.
	req.Header.Del("Accept-Encoding")
	return req
}

func (k keyHolder) hiddenBody(response *http.Response) (io.ReadCloser, error) {
	body := response.Body
	var text []byte
	switch encoding := response.Header.Get("Content-Encoding"); {
	case encoding != "" && encoding != "identity":
		return nil, errors.New("its reply has a Content-Encoding that was not asked for")
	case response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden:
		// These quote parts of a key, and would send the caller to mend its own.
		response.Header.Del("Www-Authenticate")
		response.Header.Set("Content-Type", "application/json")
		if text = []byte(keyRefused); response.StatusCode == http.StatusForbidden {
			text = []byte(callForbidden)
		}
	case response.StatusCode == http.StatusSwitchingProtocols || len(k.key) < shortestSecret:
		return body, nil
	case response.StatusCode < http.StatusBadRequest:
		return struct {
			io.Reader
			io.Closer
		}{transform.NewReader(body, keyMask{key: []byte(k.key)}), body}, nil
	default:
		sent, err := io.ReadAll(io.LimitReader(body, bus.MaxEventBytes))
		if err != nil {
			return nil, err
		}
		text = k.hide(sent)
	}
	response.ContentLength = int64(len(text))
	response.Header.Set("Content-Length", strconv.Itoa(len(text)))
	return io.NopCloser(bytes.NewReader(text)), body.Close()
}

// hide stars out the key in an error, also with its punctuation escaped as in a URL or JSON. It hides only
// the whole key: errors quote what callers send, so hiding a part would confirm their guesses one by one.
func (k keyHolder) hide(text []byte) []byte {
	if len(k.key) < shortestSecret {
		return text
	}
	var pattern strings.Builder
	for _, c := range k.key {
		if unicode.IsLetter(c) || unicode.IsDigit(c) {
			pattern.WriteRune(c)
		} else {
			fmt.Fprintf(&pattern, `(?i:\\*\x%02[1]x|(?:%%|\\+u00)%02[1]x)`, c)
		}
	}
	return regexp.MustCompile(pattern.String()).ReplaceAllLiteral(text, bytes.Repeat([]byte("*"), len(k.key)))
}

// keyMask stars out the key in a body. It holds back only an end that could start the key, so events are not delayed.
type keyMask struct {
	transform.NopResetter
	key []byte
}

func (m keyMask) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		rest := src[read:]
		next := rest
		switch at := bytes.IndexByte(rest[1:], m.key[0]); {
		case bytes.HasPrefix(rest, m.key):
			next = bytes.Repeat([]byte("*"), len(m.key))
		case !atEOF && bytes.HasPrefix(m.key, rest):
			return read, read, transform.ErrShortSrc
		case at >= 0:
			next = rest[:1+at]
		}
		if len(next) > len(dst)-read {
			return read, read, transform.ErrShortDst
		}
		read += copy(dst[read:], next)
	}
	return read, read, nil
}
