package wire

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
)

const (
	address = "bo@example.org"
	bigID   = "1187654321098765433"
)

var paths = map[string]string{"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}

func fixture(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	return string(text)
}

func parseRequest(api, body string) (*Request, error) {
	endpoint, _, _ := Find(paths[api])
	return endpoint.ParseRequest([]byte(body))
}

func request(t testing.TB, api, body string) *Request {
	t.Helper()
	r, err := parseRequest(api, body)
	require.NoError(t, err)
	return r
}

func streamed(t testing.TB, api string) *Request {
	t.Helper()
	return request(t, api, `{"model":"m-1","stream":true,"stream_options":{"include_usage":true}}`)
}

func readAll(s *Stream) (*Reply, error) {
	for {
		if err := s.Next(); errors.Is(err, io.EOF) {
			return s.Reply()
		} else if err != nil {
			return nil, err
		}
	}
}

func fold(t testing.TB, r *Request, stream string) *Reply {
	t.Helper()
	reply, err := readAll(r.ReadStream(strings.NewReader(stream)))
	require.NoError(t, err)
	return reply
}

// mask stands in for a hook.
func mask(value bus.JSON) bus.JSON { return bytes.ReplaceAll(value, []byte(address), []byte("[R]")) }

func bodyOf(t testing.TB, reply *Reply, output bus.JSON) string {
	t.Helper()
	body, err := reply.Body(output)
	require.NoError(t, err)
	return string(body)
}

func eventsOf(data ...string) string {
	return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n"
}
