package modelapi

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/hooktest"
)

const chain = `
hooks:
  - {name: blocked, type: deny, points: [before_model], when: run.user == "blocked", with: {reason: Not for this user.}}
  - {name: withheld, type: deny, points: [after_model], when: run.user == "withheld", with: {reason: Not this reply.}}
  - {name: closed, type: answer, points: [before_model], when: run.user == "answered", with: {output: We are closed.}}
  - {name: login, type: answer, points: [before_model], when: run.user == "paused", with: {url: "https://login.test/", message: Sign in first.}}
  - {name: pii, type: redact, when: run.user != "trusted", with: {replacement: "[R]"}}
`

func replyWith(address string) seen {
	return seen{text: "write to " + address + " now", calls: []string{
		`call_1 send_email {"to":"` + address + `","id":1187654321098765433,"n":12.0}`, "call_2 clock {}",
	}}
}

func TestVerdictsArriveAsTheSDKsExpect(t *testing.T) {
	eachRoute(t, chain, func(t *testing.T, hooks *hooktest.Server, route func(*provider) target) {
		provider := startProvider(t, nil)
		to, recorded := route(provider), 0
		// next returns the next records, so that a retry by an SDK would put all that follow out of step.
		next := func(count int) []*bus.Record {
			recorded += count
			return hooks.Records(recorded)[recorded-count:]
		}
		for _, sdk := range sdkCalls {
			t.Run(sdk.name, func(t *testing.T) {
				as := func(user string) (seen, error) { return sdk.call(t.Context(), ask{to, user, "I am al@example.net"}) }

				got, err := as("masked")
				require.NoError(t, err)
				assert.Equal(t, replyWith("[R]"), got)
				sent := provider.take()[0]
				assert.Equal(t, 3, strings.Count(sent.body, "I am [R]"), sent.body)
				assert.Contains(t, sent.header.Get("Authorization")+sent.header.Get("X-Api-Key"), madeUpKey)
				assert.Empty(t, sent.header.Get("Hookrail-Run"))
				records := next(2)
				assert.EqualValues(t, 20, records[0].MaxOutputTokens)
				assert.Equal(t, &bus.Usage{InputTokens: 30, OutputTokens: 12, CachedInputTokens: 15, CacheWriteTokens: 5}, records[1].Result.Usage)

				got, err = as("trusted")
				require.NoError(t, err)
				assert.Equal(t, replyWith("bo@example.org"), got)
				assert.Equal(t, 3, strings.Count(provider.take()[0].body, "al@example.net"))
				assert.Equal(t, "trusted", next(2)[0].Run.User)

				_, err = as("blocked")
				isDenial(t, err, "Not for this user.")
				assert.Equal(t, "blocked", next(1)[0].Hook)

				got, err = as("answered")
				require.NoError(t, err)
				assert.Equal(t, seen{text: "We are closed.", final: true}, got)
				assert.Equal(t, "closed", next(2)[1].Result.HandledBy)

				got, err = as("paused")
				require.NoError(t, err)
				assert.Contains(t, got.text, "https://login.test/")
				assert.NotNil(t, next(1)[0].Interrupt)
				assert.Empty(t, provider.take())

				_, err = as("withheld")
				if status, _, _ := apiError(err); status != http.StatusForbidden && strings.HasSuffix(sdk.name, "-streamed") {
					// The first events were read before the rest came, so the stream had started and ends with the denial.
					assert.ErrorContains(t, err, "permission_error")
					assert.ErrorContains(t, err, "Not this reply. The call did run")
				} else {
					isDenial(t, err, "Not this reply. The call did run")
				}
				assert.Len(t, provider.take(), 1)
				assert.Equal(t, "withheld", next(2)[1].Hook)
			})
		}
	})
}

func TestADeniedReplyThatWasHeldIsA403(t *testing.T) {
	// A condition on the result holds the stream, so it cannot have started.
	const holding = `hooks: [{name: withheld, type: deny, points: [after_model], when: 'toJson(result.output) != ""', with: {reason: Not this reply.}}]`
	eachRoute(t, holding, func(t *testing.T, _ *hooktest.Server, route func(*provider) target) {
		to := route(startProvider(t, nil))
		for _, sdk := range sdkCalls {
			t.Run(sdk.name, func(t *testing.T) {
				_, err := sdk.call(t.Context(), ask{to, "anyone", "hello"})
				isDenial(t, err, "Not this reply. The call did run")
			})
		}
	})
}

func isDenial(t *testing.T, err error, reason string) {
	t.Helper()
	status, kind, message := apiError(err)
	assert.Equal(t, http.StatusForbidden, status)
	assert.Equal(t, "permission_error", kind)
	assert.Contains(t, message, reason)
}

func TestProvidersErrorsArriveAsTheSDKsExpect(t *testing.T) {
	const failure = `{"type":"error","error":{"type":"rate_limit_error","message":"slow down, al@example.net"}}`
	eachRoute(t, chain, func(t *testing.T, _ *hooktest.Server, route func(*provider) target) {
		provider := startProvider(t, func(w http.ResponseWriter, _ *http.Request, reply string) {
			if !strings.HasPrefix(reply, "{") {
				opening, _, _ := strings.Cut(reply, "\n\n")
				_, _ = io.WriteString(w, opening+"\n\nevent: error\ndata: "+failure+"\n\n")
				return
			}
			w.Header().Set("Retry-After-Ms", "1")
			w.WriteHeader(http.StatusTooManyRequests)
			_, _ = io.WriteString(w, failure)
		})
		to := route(provider)
		for _, sdk := range sdkCalls {
			_, err := sdk.call(t.Context(), ask{to, "masked", "hi"})
			_, _, message := apiError(err)
			assert.Contains(t, message, "slow down, [R]", sdk.name)
			if attempts := len(provider.take()); !strings.HasSuffix(sdk.name, "streamed") {
				assert.Equal(t, 3, attempts, "the SDK retries as it would with no hooks")
			}
		}
	})
}
