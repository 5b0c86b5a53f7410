package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/cmdline"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/web/access"
	"github.com/hookrail/hookrail/processors/state"
)

const (
	gatewayTimeout  = time.Minute
	maxGatewayReply = 16 << 20
)

// approvalStore is the part of a state.Store that the approvals commands use.
type approvalStore interface {
	ListApprovals(context.Context, state.ApprovalQuery) (state.Page[state.Review], error)
	Review(ctx context.Context, id string, viewer state.Operator) (state.Review, error)
	ApproveEdited(ctx context.Context, id string, args bus.JSON, by state.Operator) (state.Approval, error)
	Decline(ctx context.Context, id string, by state.Operator) (state.Approval, error)
}

// gatewayApprovals is an approvalStore behind /v1/approvals. The token says who the operator is.
type gatewayApprovals struct {
	url, token string
	client     *http.Client
}

func approvalsThrough(f *cmdline.WorkersFlags) (gatewayApprovals, error) {
	token, tokenErr := f.ReadToken()
	config, tlsErr := f.TLSConfig()
	address, err := url.Parse(f.Gateway)
	if err != nil || address.Host == "" || (address.Scheme != "https" && (address.Scheme != "http" || !access.IsLoopback(address.Host))) {
		return gatewayApprovals{}, errors.New("--gateway must be a URL that starts with https://, or with http:// on this machine")
	}
	if token == "" && tokenErr == nil {
		tokenErr = errors.New("--gateway needs an operator's token, as --token, --token-file or HOOKRAIL_TOKEN")
	}
	return gatewayApprovals{address.JoinPath("v1/approvals").String(), token, &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config},
		// A redirect would take the token elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, errors.Join(tokenErr, tlsErr)
}

func (g gatewayApprovals) ListApprovals(ctx context.Context, query state.ApprovalQuery) (page state.Page[state.Review], _ error) {
	values := url.Values{"tenant": query.Tenants, "find": {query.Find}, "status": {"all"}}
	if query.Pending {
		values.Set("status", "pending")
	}
	// The gateway's pages may be shorter than the one asked for.
	for page.More = true; page.More && (query.Limit == 0 || len(page.Items) < query.Limit); {
		values.Set("offset", strconv.Itoa(query.Offset+len(page.Items)))
		values.Set("limit", strconv.Itoa(max(0, query.Limit-len(page.Items))))
		next, err := askGateway[struct {
			Items      []state.Review `json:"items"`
			More       bool           `json:"more"`
			Unreadable int            `json:"unreadable"`
		}](ctx, g, http.MethodGet, "?"+values.Encode(), nil)
		if err != nil {
			return page, err
		}
		page.Items, page.More, page.Unreadable = append(page.Items, next.Items...), next.More && len(next.Items) > 0, next.Unreadable
	}
	return page, nil
}

func (g gatewayApprovals) Review(ctx context.Context, id string, _ state.Operator) (state.Review, error) {
	return askGateway[state.Review](ctx, g, http.MethodGet, "/"+url.PathEscape(id), nil)
}

func (g gatewayApprovals) ApproveEdited(ctx context.Context, id string, args bus.JSON, by state.Operator) (state.Approval, error) {
	return g.decide(ctx, id, "approve", args, by.Reason)
}

func (g gatewayApprovals) Decline(ctx context.Context, id string, by state.Operator) (state.Approval, error) {
	return g.decide(ctx, id, "decline", nil, by.Reason)
}

func (g gatewayApprovals) decide(ctx context.Context, id, verb string, args bus.JSON, reason string) (state.Approval, error) {
	body, err := bus.WithMember(nil, "reason", bus.String(reason))
	if err == nil && args != nil {
		body, err = bus.WithMember(body, "args", args)
	}
	if err != nil {
		return state.Approval{}, err
	}
	return askGateway[state.Approval](ctx, g, http.MethodPost, "/"+url.PathEscape(id)+"/"+verb, body)
}

func askGateway[T any](ctx context.Context, g gatewayApprovals, method, path string, body []byte) (answer T, _ error) {
	ctx, cancel := context.WithTimeout(ctx, gatewayTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, g.url+path, bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + g.token}, "Content-Type": {"application/json"}}
	response, err := g.client.Do(request)
	if err != nil {
		return answer, err
	}
	defer func() { _ = response.Body.Close() }()
	reply := io.LimitReader(response.Body, maxGatewayReply)
	if response.StatusCode == http.StatusOK {
		if json.UnmarshalRead(reply, &answer, jsontext.AllowInvalidUTF8(true)) != nil {
			return answer, errors.New("the answer is not a Hookrail gateway's")
		}
		return answer, nil
	}
	var failure struct {
		Error string `json:"error"`
	}
	_ = json.UnmarshalRead(reply, &failure) // Another server's answer has only its status.
	cause := printable(cmp.Or(failure.Error, "the gateway answered "+response.Status))
	if response.StatusCode == http.StatusBadRequest {
		return answer, usageErrorf("%s", cause)
	}
	return answer, errors.New(cause)
}
