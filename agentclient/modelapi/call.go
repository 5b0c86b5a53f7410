package modelapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nuid"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/agentclient/modelapi/internal/wire"
	"github.com/hookrail/hookrail/bus"
)

const approvalUsed = "Its approval was used by an earlier request."

// modelCall is one checked request. It runs in a goroutine of its own, as it must report
// its usage after a caller that hung up has had RoundTrip return.
type modelCall struct {
	caller
	transport *Transport

	// What the provider sent.
	status int
	header http.Header
	stream *wire.Stream
	reply  *wire.Reply

	// cutBy is the denial of a piece, which ended the caller's stream.
	cutBy *agentclient.DeniedError
	// interrupt is the first pause of a tool call in the reply.
	interrupt *bus.Interrupt
}

func (t *Transport) start(req *http.Request, request *wire.Request, run bus.Run) (*http.Response, error) {
	// The request is the caller's again once RoundTrip has returned.
	c := &modelCall{transport: t, caller: caller{req: req.Clone(req.Context()), request: request, callID: nuid.Next(), outcomes: make(chan outcome, 1)}}
	t.calls.Go(func() {
		// In the caller's goroutine a server would have caught this.
		defer func() {
			if recover() != nil {
				c.finish(nil, errors.New("hookrail: the call panicked"))
			}
		}()
		c.finish(c.run(&run)) //nolint:bodyclose // The caller closes it.
	})
	select {
	case o := <-c.outcomes:
		return o.response, o.err
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
}

func (c *modelCall) run(run *bus.Run) (*http.Response, error) {
	callerCtx, options, pauses := agentclient.WithRun(c.req.Context(), *run), &c.transport.options, &c.transport.pauses
	resumed := pauses.take(run, &c.request.Model)
	c.callID = cmp.Or(resumed, c.callID)
	if options.CheckToolCalls {
		c.request.CheckTool = func(id string, tool bus.Tool) (bus.JSON, string) { return c.checkTool(callerCtx, id, tool) }
	}
	ctx, leave, cut := outlast(callerCtx)
	defer cut()
	c.leave = leave
	var sent error
	result, err := c.transport.client.CallModel(ctx,
		agentclient.ModelCall{EventID: c.callID, Model: c.request.Model, ObserveAfter: options.PassStreams && c.request.Stream, ResumeByContent: true},
		func(ctx context.Context, model bus.Model) (output bus.JSON, usage *bus.Usage, err error) {
			if output, usage, sent = c.send(ctx, model.Prompt); sent != nil {
				err = errors.New(withoutKeys(sent.Error(), c.req))
			}
			return output, usage, err
		})
	if paused, ok := errors.AsType[*agentclient.PausedError](err); ok {
		pauses.put(run, &c.request.Model, c.callID)
		// A sentence, so that a caller that knows nothing of pauses shows it to its user.
		return withInterrupt(c.answer(paused.Hook, paused.Message, nil), &paused.Interrupt), nil
	}
	if denied, ok := errors.AsType[*agentclient.DeniedError](err); ok {
		if resumed != "" && !denied.Ran && denied.Code.Transient() {
			pauses.put(run, &c.request.Model, resumed)
		}
		return c.denial(denied.Code, denied.Hook, denied.Reason), nil
	}
	switch {
	case c.done || callerCtx.Err() != nil:
		// A tool call that nobody will get must not use up an approval.
		return nil, cmp.Or(callerCtx.Err(), errHungUp)
	case err != nil:
		return c.failure(sent, err.Error())
	case result.HandledBy != "" || c.reply == nil || strings.HasPrefix(string(result.Output), `"`):
		return c.answer(result.HandledBy, bus.Text(result.Output), result.Usage), nil
	}
	body, err := c.reply.Body(result.Output)
	if err != nil {
		reason := fmt.Sprintf("The hooks left a reply that cannot be sent: %v. The call did run; do not repeat it.", err)
		return c.denial(bus.CodeHookError, "", reason), nil
	}
	return withInterrupt(newResponse(c.req, c.status, c.header, body), c.interrupt), nil
}

func (c *modelCall) denial(code bus.Code, hook, reason string) *http.Response {
	return withHook((&refusal{http.StatusForbidden, string(code), "Hookrail denied the call. " + reason}).response(c.req), hook)
}

// answer stands in for the provider's reply.
func (c *modelCall) answer(hook, text string, usage *bus.Usage) *http.Response {
	if !c.request.Accepts(text) || c.stream != nil && c.stream.Started() {
		return c.denial(bus.CodePolicy, hook, text)
	}
	header := http.Header{"Content-Type": {jsonType}, "Hookrail-Verdict": {string(bus.Handled)}}
	if c.request.Stream {
		header.Set("Content-Type", streamType)
	}
	return withHook(newResponse(c.req, http.StatusOK, header, c.request.Answer(text, *cmp.Or(usage, &bus.Usage{}))), hook)
}

func withInterrupt(response *http.Response, paused *bus.Interrupt) *http.Response {
	if paused == nil {
		return response
	}
	interrupt := *paused
	interrupt.Message = "" // It is in the body, and may be long.
	if text, err := json.Marshal(interrupt); err == nil {
		response.Header.Set("Hookrail-Interrupt", strings.ReplaceAll(string(text), "\x7f", `\u007f`))
	}
	return response
}

func withHook(response *http.Response, hook string) *http.Response {
	if hook != "" {
		response.Header.Set("Hookrail-Hook", url.PathEscape(hook))
	}
	return response
}

// failure gives the caller the call's error, with its text as the hooks left it.
func (c *modelCall) failure(sent error, text string) (*http.Response, error) {
	changed := sent == nil || text != withoutKeys(sent.Error(), c.req)
	if failed, ok := errors.AsType[*providerError](sent); ok {
		body := failed.body
		if changed {
			body = failed.changedTo(text)
		}
		if failed.inStream {
			body = wire.ErrorEvent(body)
		}
		return newResponse(c.req, c.status, c.header, body), nil
	}
	if refused, ok := errors.AsType[*refusal](sent); ok {
		return (&refusal{refused.status, refused.code, text}).response(c.req), nil
	}
	switch {
	case sent == nil:
		return c.denial(bus.CodePolicy, "", text+" The call did run; do not repeat it."), nil
	case changed:
		return nil, errors.New(text)
	}
	return nil, sent
}
