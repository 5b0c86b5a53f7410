package remote

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/nats-io/nats.go"

	"github.com/hookrail/hookrail/processors"
	"github.com/hookrail/hookrail/processors/internal/hooktype"
)

const maxSubjectBytes = 256

func overNATS(conn *nats.Conn, subject string) (transport, error) {
	tokens := strings.Split(subject, ".")
	isBad := func(r rune) bool { return r == '*' || r == '>' || r == ' ' || !unicode.IsPrint(r) }
	switch {
	case len(subject) > maxSubjectBytes || slices.Contains(tokens, "") || strings.ContainsFunc(subject, isBad):
		return nil, errors.New("subject must be words joined by dots, such as hooks.review, with no space or wildcard and up to 256 bytes")
	case strings.EqualFold(tokens[0], "hookrail") || subject[0] == '$' || subject[0] == '_':
		return nil, errors.New("subject must not start with hookrail., $ or _, which belong to Hookrail and to NATS; try hooks.review")
	}
	return func(ctx context.Context, header http.Header, body []byte) (*nats.Msg, error) {
		if conn == nil {
			return nil, processors.Failf("it needs NATS, and there is no server")
		}
		answer, err := conn.RequestMsgWithContext(ctx, &nats.Msg{Subject: subject, Header: nats.Header(header), Data: body})
		switch {
		case errors.Is(err, nats.ErrNoResponders):
			return nil, processors.Failf("nothing is listening on its subject")
		case errors.Is(err, nats.ErrMaxPayload):
			return nil, processors.Failf("the event has %d bytes, which with its headers is over the NATS server's max_payload of %d", len(body), conn.MaxPayload())
		case err != nil:
			return nil, processors.Failf("its request failed: %w", err)
		case answer.Header.Get("Nats-Service-Error-Code") != "":
			return nil, processors.Failf("its service answered with an error")
		}
		return answer, nil
	}, nil
}

func overHTTP(address string) (transport, error) {
	endpoint, err := hooktype.ParseEndpoint(address)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, header http.Header, body []byte) (*nats.Msg, error) {
		header, body, err := endpoint.Post(ctx, header, body)
		return &nats.Msg{Header: nats.Header(header), Data: body}, err
	}, nil
}
