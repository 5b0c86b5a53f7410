package proxy

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/transform"
)

var providerKey = "sk-" + "s3ss1onTulip/" + "Orchid+Violet9x7q"

func TestTheKeyGoesWhereTheSDKPutItsOwnAndNeverComesBack(t *testing.T) {
	var received http.Header
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		received = r.Header
		status, _ := strconv.Atoi(r.URL.Path[1:])
		w.Header().Set("X-Debug", "key "+providerKey)
		w.Header().Set("Content-Encoding", "gzip")
		w.WriteHeader(status)
		text := "bad " + providerKey
		if status >= 400 {
			text += " " + url.QueryEscape(providerKey) + " " + strings.NewReplacer("/", `\/`, "+", `\u002B`).Replace(providerKey)
		}
		if status == 401 || status == 403 {
			text += providerKey[:14] + "****9x7q"
		}
		zipped := gzip.NewWriter(w)
		_, _ = io.WriteString(zipped, text)
		_ = zipped.Close()
	}))
	defer provider.Close()
	client := http.Client{Transport: keyHolder{provider.Client().Transport, providerKey}}
	for given, want := range map[string]string{
		"Authorization": "Authorization", "X-Api-Key": "X-Api-Key", "Api-Key": "Api-Key", "Anthropic-Version": "X-Api-Key", "Accept": "Authorization",
	} {
		for _, status := range []int{200, 401, 403, 500} {
			req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, provider.URL+"/"+strconv.Itoa(status), nil)
			require.NoError(t, err)
			req.Header = http.Header{given: {"the caller's"}, "Accept-Encoding": {"gzip"}}
			response, err := client.Do(req)
			require.NoError(t, err)
			body, err := io.ReadAll(response.Body)
			require.NoError(t, err)
			require.NoError(t, response.Body.Close())
			assert.Equal(t, providerKey, strings.TrimPrefix(received.Get(want), "Bearer "))
			assert.Equal(t, status, response.StatusCode)
			assert.Regexp(t, `^bad \*+|the key that the proxy holds`, string(body))
			assert.NotRegexp(t, "Tulip|Violet|9x7q", string(body)+response.Header.Get("X-Debug"))
		}
	}
}

func TestAPartialGuessAtTheKeyIsNotConfirmed(t *testing.T) {
	guesses := providerKey[3:11] + " " + providerKey[1:] + " " + url.QueryEscape(providerKey[:len(providerKey)-1])
	for _, status := range []int{200, 400, 404, 500} {
		body, err := keyHolder{key: providerKey}.hiddenBody(&http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(guesses))})
		require.NoError(t, err)
		got, err := io.ReadAll(body)
		require.NoError(t, err)
		assert.Equal(t, guesses, string(got))
	}
}

func TestAKeyIsHiddenHoweverItIsCut(t *testing.T) {
	text := strings.Repeat("ssk-s "+providerKey+providerKey+" and sk-s3", 200)
	for _, reader := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
		got, err := io.ReadAll(transform.NewReader(reader, keyMask{key: []byte(providerKey)}))
		require.NoError(t, err)
		assert.Equal(t, strings.ReplaceAll(text, providerKey, strings.Repeat("*", len(providerKey))), string(got))
	}
}

func TestKeysAsPeopleSaveThem(t *testing.T) {
	key, err := ParseKey("\ufeff\r\n " + providerKey + "\r\n\r\n")
	require.NoError(t, err)
	assert.Equal(t, providerKey, key)
	for _, text := range []string{"\n", `"` + providerKey + `"`, "Bearer " + providerKey, "\xff\xfes\x00k\x00", strings.Repeat("k", 4000)} {
		_, err := ParseKey(text)
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "Tulip")
	}
}
