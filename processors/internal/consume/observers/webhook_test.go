package observers

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var twoEntries = []Entry{{ID: "w-1", JSON: []byte(`{"n":12.0}`)}, {ID: "w-2", JSON: []byte(`{"t":"<&>"}`)}}

// endpoint returns a webhook to the handler, at a URL that is full of secrets.
func endpoint(t *testing.T, config WebhookConfig, handler http.HandlerFunc) Sink {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	config.URL = strings.Replace(server.URL, "//", "//ann:tulip@", 1) + "/tulip?key=tulip"
	sink, err := NewWebhook(config)
	require.NoError(t, err)
	return sink
}

func TestWebhookRequests(t *testing.T) {
	keys := []string{strings.Repeat("a", 32), strings.Repeat("b", 24)}
	var secret string
	for _, key := range keys {
		secret += "whsec_" + base64.StdEncoding.EncodeToString([]byte(key)) + "\n"
	}
	for batch, want := range map[int][2]string{
		1: {"application/cloudevents+json", `{"n":12.0}`},
		2: {"application/cloudevents-batch+json", `[{"n":12.0},{"t":"<&>"}]`},
	} {
		config := WebhookConfig{Secret: secret, Batch: batch, Headers: map[string]string{"x-team": "red\r\n"}}
		sink := endpoint(t, config, func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			assert.Equal(t, want, [2]string{r.Header.Get("Content-Type"), string(body)})
			assert.Equal(t, "red", r.Header.Get("X-Team"))
			_, password, _ := r.BasicAuth()
			assert.Equal(t, "tulip", password)
			assert.Regexp(t, `^(w-1|batch-[0-9a-f]{32})$`, r.Header.Get("Webhook-Id"))
			for _, key := range keys {
				mac := hmac.New(sha256.New, []byte(key))
				fmt.Fprintf(mac, "%s.%s.%s", r.Header.Get("Webhook-Id"), r.Header.Get("Webhook-Timestamp"), body)
				assert.Contains(t, strings.Fields(r.Header.Get("Webhook-Signature")), "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
			}
		})
		require.NoError(t, sink.Deliver(t.Context(), twoEntries[:batch]))
	}
}

func TestWebhookFailuresQuoteNoSecretAndFollowNoRedirect(t *testing.T) {
	for code, rejected := range map[int]bool{302: false, 307: false, 400: true, 401: false, 404: false, 410: false, 413: true, 422: true, 429: false, 500: false} {
		var requests atomic.Int32
		err := endpoint(t, WebhookConfig{}, func(w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			w.Header().Set("Location", "/tulip/elsewhere")
			http.Error(w, "tulip", code)
		}).Deliver(t.Context(), twoEntries[:1])
		require.ErrorContains(t, err, fmt.Sprint("answered ", code))
		assert.NotContains(t, err.Error(), "tulip")
		assert.Equal(t, rejected, strings.Contains(err.Error(), ErrRejected.Error()), code)
		assert.EqualValues(t, 1, requests.Load())
	}

	err := endpoint(t, WebhookConfig{}, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		fmt.Fprint(conn, "POST /tulip\r\n\r\n")
		assert.NoError(t, conn.Close())
	}).Deliver(t.Context(), twoEntries[:1])
	require.ErrorContains(t, err, "could not be reached")
	assert.NotContains(t, err.Error(), "tulip")

	err = endpoint(t, WebhookConfig{Timeout: 20 * time.Millisecond}, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}).Deliver(t.Context(), twoEntries[:1])
	require.EqualError(t, err, "the webhook did not answer within 20ms")
}

func TestWebhookWaitsAsLongAsAsked(t *testing.T) {
	server, times := startServer(t), make(chan time.Time, 10)
	var requests atomic.Int32
	startGroup(t, server, Observer{Name: "o", Sink: endpoint(t, WebhookConfig{}, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "w-1", r.Header.Get("Webhook-Id"))
		times <- time.Now()
		if requests.Add(1) == 1 {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})})
	server.Store(calls(1)...)
	server.Await("the second request", func() bool { return requests.Load() >= 2 })
	first := <-times
	assert.GreaterOrEqual(t, (<-times).Sub(first), time.Second)

	assert.InDelta(t, 600, retryAfter(time.Now().Add(10*time.Minute).UTC().Format(http.TimeFormat)).Seconds(), 120)
	assert.Equal(t, time.Hour, retryAfter("99999999999999999999"))
	assert.Zero(t, retryAfter("-5"))
}

func TestBadWebhookSettingsAreRefusedWithoutQuotingThem(t *testing.T) {
	const good = "https://example.org"
	for want, config := range map[string]WebhookConfig{
		"url must be":          {URL: "example.org/tulip"},
		"http or https":        {URL: "https://example.org/%tulip"},
		"secret must be":       {URL: good, Secret: "tulip!"},
		"a name under headers": {URL: good, Headers: map[string]string{"Key: tulip": ""}},
		"the header Key":       {URL: good, Headers: map[string]string{"Key": "tulip\nmore"}},
		"batch must be":        {URL: good, Batch: 1001},
	} {
		_, err := NewWebhook(config)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "tulip")
	}
}
