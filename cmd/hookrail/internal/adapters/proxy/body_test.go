package proxy

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/semaphore"
)

func TestBodiesShareABoundedRoom(t *testing.T) {
	room := semaphore.NewWeighted(10)
	read := func() (*meteredBody, error) {
		body := &meteredBody{ReadCloser: io.NopCloser(strings.NewReader("seven b")), control: http.NewResponseController(httptest.NewRecorder()), room: room}
		_, err := io.ReadAll(body)
		return body, err
	}
	first, err := read()
	require.NoError(t, err)
	_, err = read()
	require.ErrorIs(t, err, errNoRoom)
	first.release()
	_, err = read()
	require.NoError(t, err)
}
