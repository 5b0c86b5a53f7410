package observers

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"golang.org/x/net/http/httpguts"
)

const (
	defaultWebhookTimeout = 15 * time.Second
	maxWebhookBatch       = 1000
	maxRetryAfter         = time.Hour
	maxResponseBytes      = 64 << 10
)

// WebhookConfig holds the settings of a webhook.
type WebhookConfig struct {
	URL     string            `yaml:"url" doc:"The http or https address that records are posted to."`
	Headers map[string]string `yaml:"headers" doc:"More headers for each request, such as Authorization."`
	Secret  string            `yaml:"secret" doc:"Signs each request as Standard Webhooks does: whsec_ and a key in base64. Several, with spaces between, each sign."`
	Batch   int               `yaml:"batch" doc:"The most records in one request, up to 1000. Above 1 the body is always a JSON array. Default: 1."`
	Timeout time.Duration     `yaml:"timeout" doc:"How long one request may take. Default: 15s."`
}

type webhook struct {
	url     *url.URL
	header  http.Header
	signers []*standardwebhooks.Webhook
	batch   int
	timeout time.Duration
}

// NewWebhook returns a Sink that posts records. Its errors never quote the URL's path or query, a header's value or a response.
func NewWebhook(config WebhookConfig) (Sink, error) {
	address, err := url.Parse(strings.TrimSpace(config.URL))
	switch {
	case err != nil || (address.Scheme != "http" && address.Scheme != "https") || address.Hostname() == "":
		return nil, errors.New("url must be an http or https address, such as https://example.org/hook")
	case config.Batch < 0 || config.Batch > maxWebhookBatch:
		return nil, fmt.Errorf("batch must be from 1 to %d", maxWebhookBatch)
	case config.Timeout < 0:
		return nil, errors.New("timeout must be positive")
	}
	w := &webhook{url: address, batch: max(config.Batch, 1), timeout: cmp.Or(config.Timeout, defaultWebhookTimeout)}
	w.header = http.Header{"User-Agent": {"hookrail"}, "Content-Type": {"application/cloudevents+json"}}
	if w.batch > 1 {
		w.header.Set("Content-Type", "application/cloudevents-batch+json")
	}
	for name, value := range config.Headers {
		// A value read from a file or a secret store often ends in a line break.
		value = strings.TrimSpace(value)
		if !httpguts.ValidHeaderFieldName(name) {
			return nil, errors.New("a name under headers has a character that HTTP does not allow, such as a space or a colon")
		}
		if !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("the header %s has a line break or a control character in its value", name)
		}
		w.header.Set(name, value)
	}
	for secret := range strings.FieldsSeq(config.Secret) {
		signer, err := standardwebhooks.NewWebhook(secret)
		if err != nil {
			return nil, errors.New("secret must be whsec_ and a key in base64; make one with: echo whsec_$(openssl rand -base64 32)")
		}
		w.signers = append(w.signers, signer)
	}
	return w, nil
}

func (w *webhook) BatchSize() int { return w.batch }

func (w *webhook) Deliver(ctx context.Context, entries []Entry) error {
	ctx, cancel := context.WithTimeout(ctx, w.timeout)
	defer cancel()
	request, err := w.request(ctx, entries)
	if err != nil {
		return err
	}
	// Unlike a client, a transport follows no redirect and puts no URL in its errors.
	response, err := http.DefaultTransport.RoundTrip(request)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the webhook did not answer within %s", w.timeout)
	}
	if err != nil {
		// What the transport quotes is a malformed response, which may echo the request.
		cause, _, _ := strings.Cut(err.Error(), ` "`)
		return errors.New("the webhook could not be reached: " + cause)
	}
	// Reading the body lets the connection be used again.
	_, _ = io.CopyN(io.Discard, response.Body, maxResponseBytes)
	_ = response.Body.Close()
	return outcome(response)
}

func (w *webhook) request(ctx context.Context, entries []Entry) (*http.Request, error) {
	id, body := entries[0].ID, entries[0].JSON
	if w.batch > 1 {
		id, body = batchOf(entries)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url.String(), bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("the webhook's url is not valid")
	}
	request.Header = w.header.Clone()
	request.Host = cmp.Or(w.header.Get("Host"), request.Host)
	if user := w.url.User; user != nil && w.header.Get("Authorization") == "" {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	// A dot would blur the parts of the signed text.
	id = strings.ReplaceAll(url.PathEscape(id), ".", "%2E")
	now := time.Now()
	request.Header.Set(standardwebhooks.HeaderWebhookID, id)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	signatures := make([]string, len(w.signers))
	for i, signer := range w.signers {
		if signatures[i], err = signer.Sign(id, now, body); err != nil {
			return nil, err
		}
	}
	if len(signatures) > 0 {
		request.Header.Set(standardwebhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	}
	return request, nil
}

// batchOf returns a JSON array, and an id that only the same records give.
func batchOf(entries []Entry) (id string, body []byte) {
	separator := byte('[')
	for _, entry := range entries {
		body = append(append(body, separator), entry.JSON...)
		separator = ','
	}
	body = append(body, ']')
	sum := sha256.Sum256(body)
	return fmt.Sprintf("batch-%x", sum[:16]), body
}

func outcome(response *http.Response) error {
	code := response.StatusCode
	answer := strings.TrimSpace(fmt.Sprintf("the webhook answered %d %s", code, http.StatusText(code)))
	switch {
	case code/100 == 2:
		return nil
	case code/100 == 3:
		return errors.New(answer + "; redirects are not followed, so set url to the final address")
	case code == http.StatusBadRequest, code == http.StatusRequestEntityTooLarge, code == http.StatusUnprocessableEntity:
		return fmt.Errorf("%w: %s", ErrRejected, answer)
	}
	return &retryAfterError{errors.New(answer), retryAfter(response.Header.Get("Retry-After"))}
}

// retryAfter reads seconds or an HTTP date, and gives zero for anything else.
func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	date, _ := http.ParseTime(header)
	return min(max(time.Until(date), 0), maxRetryAfter)
}
