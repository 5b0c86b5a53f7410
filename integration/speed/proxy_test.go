package speed

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	"github.com/hookrail/hookrail/integration/internal/rig"
)

var liteLLM = flag.String("litellm", "", "the path of the LiteLLM proxy; without it, BenchmarkProxy measures Hookrail alone")

const (
	proxyChain = `
hooks:
  - {name: pii, type: redact, points: [before_model, after_model]}
  - {name: spend, type: budget, with: {limit: 1000000000000, window: day}}
`
	proxyCallers = 16
)

// provide is a provider that answers at once, in 23 words. Under /masked it refuses a prompt that still holds the address.
func provide(w http.ResponseWriter, r *http.Request) {
	const (
		head  = `{"id":"c","created":1,"model":"m",`
		usage = `"usage":{"prompt_tokens":500,"completion_tokens":30,"total_tokens":530}}`
		chunk = "data: " + head + `"object":"chat.completion.chunk","choices":`
	)
	body := bytes.NewBuffer(make([]byte, 0, max(0, r.ContentLength)+bytes.MinRead))
	if _, err := body.ReadFrom(r.Body); err != nil || strings.HasPrefix(r.URL.Path, "/masked") && bytes.Contains(body.Bytes(), []byte(address)) {
		http.Error(w, "the prompt is not masked", http.StatusBadRequest)
		return
	}
	if !bytes.Contains(body.Bytes(), []byte(`"include_usage"`)) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, head+`"object":"chat.completion","choices":[{"index":0,"finish_reason":"stop","message":{"role":"assistant","content":"`+prose+`"}}],`+usage)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for word := range strings.FieldsSeq(prose) {
		fmt.Fprint(w, chunk+`[{"index":0,"delta":{"role":"assistant","content":"`+word+` "}}]}`+"\n\n")
		_ = http.NewResponseController(w).Flush()
	}
	fmt.Fprint(w, chunk+`[{"index":0,"delta":{},"finish_reason":"stop"}]}`+"\n\n"+chunk+"[],"+usage+"\n\ndata: [DONE]\n\n")
}

// startLiteLLM starts one for each core, as a Python process uses only one.
func startLiteLLM(b *testing.B, provider string) (urls []string) {
	for range runtime.NumCPU() {
		port := rig.FreePort(b)
		process := rig.Start(b, []string{"LITELLM_LOCAL_MODEL_COST_MAP=True", "PROVIDER_URL=" + provider + "/v1"}, *liteLLM,
			"--config", "testdata/litellm.yaml", "--host", "127.0.0.1", "--port", port, "--telemetry", "False")
		process.Await("Uvicorn running on")
		urls = append(urls, "http://127.0.0.1:"+port)
	}
	return urls
}

// chatCall is one kind of call to Chat Completions.
type chatCall struct {
	name, settings string
	prompt         messages
}

func (c *chatCall) send(client *http.Client, url string, n int64) error {
	body := append(c.prompt.appendTo([]byte(`{"model":"m",`+c.settings+`"messages":`), n), '}')
	response, err := client.Post(url+"/v1/chat/completions", "application/json", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	reply, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode != http.StatusOK || !bytes.Contains(reply, []byte("date.")) || !bytes.Contains(reply, []byte("total_tokens"))) {
		return fmt.Errorf("%s answered %d: %s", url, response.StatusCode, reply)
	}
	return err
}

// BenchmarkProxy sets the proxy beside LiteLLM's. Added latency is that of one caller, less that of a direct call.
func BenchmarkProxy(b *testing.B) {
	provider := httptest.NewServer(http.HandlerFunc(provide))
	b.Cleanup(provider.Close)
	d, listen := deploy(b), "127.0.0.1:"+rig.FreePort(b)
	worker := d.addWorker(proxyChain)
	proxy := rig.Start(b, nil, rig.Hookrail(b), "proxy", "--nats", d.server.URL, "--http", listen, "--upstream", provider.URL+"/masked")
	proxy.Await("msg=ready")
	systems := map[string][]string{"hookrail": {"http://" + listen}}
	processes := map[string]map[string]int{"hookrail": {"server": d.server.PID(), "worker": worker.PID(), "proxy": proxy.PID()}}
	if *liteLLM != "" {
		systems["litellm"] = startLiteLLM(b, provider.URL+"/masked")
	}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: proxyCallers}}
	b.Cleanup(client.CloseIdleConnections)

	const streamed = `"stream":true,"stream_options":{"include_usage":true},`
	small, large := mixedMessages(b, 3, 550), mixedMessages(b, 99, 1800)
	for _, c := range []chatCall{{"2 KB plain", "", small}, {"2 KB streamed", streamed, small}, {"200 KB plain", "", large}, {"200 KB streamed", streamed, large}} {
		b.Run(c.name, func(b *testing.B) {
			calls := func(urls ...string) func(int64) error {
				return func(n int64) error { return c.send(client, urls[n%int64(len(urls))], n) }
			}
			for _, urls := range systems {
				closedLoop(b, proxyCallers, *measure/4, calls(urls...))
			}
			inRounds(b, []row{
				{"`proxy`, " + c.name + ": added p50, against LiteLLM", "hookrail added p50 µs", "litellm added p50 µs", 0.1, true},
				{"`proxy`, " + c.name + ": added p99, against LiteLLM", "hookrail added p99 µs", "litellm added p99 µs", 0.1, true},
				{"`proxy`, " + c.name + ": calls a second, against LiteLLM", "hookrail rate", "litellm rate", 10, false},
			}, func(f figures) {
				f["prompt KB"] = float64(len(c.prompt.appendTo(nil, 0))) / 1000
				direct := closedLoop(b, 1, *measure/10, calls(provider.URL))
				for name, urls := range systems {
					alone := closedLoop(b, 1, *measure*3/4, calls(urls...))
					f[name+" added p50 µs"], f[name+" added p99 µs"], f[name+" calls alone"] = alone.p50-direct.p50, alone.p99-direct.p99, float64(alone.calls)
					f[name+" rate"] = f.withCPU(b, name, processes[name], func() measured { return closedLoop(b, proxyCallers, *measure/2, calls(urls...)) }).rate
				}
			})
		})
	}
}
