// Package access says who may use Hookrail's HTTP servers.
//
// A nil *Tokens is a server with no tokens file. It may listen on loopback alone,
// and there it trusts every program on the machine, but no web page.
package access

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/state"
)

const minTokenLength = 16

// ErrUnknownToken is a token that is missing, wrong, or of the other kind.
var ErrUnknownToken = errors.New("a valid token is needed")

// Tokens holds the digests of a tokens file. Neither kind stands in for the other.
type Tokens struct {
	path string
	// text is the file as Load read it.
	text            []byte
	current         atomic.Pointer[listing]
	listedOperators atomic.Bool
}

// listing is one version of the file.
type listing struct {
	agents    []entry[Grant]
	operators []entry[state.Operator]
}

func (t *Tokens) use(l *listing) {
	if len(l.operators) > 0 {
		t.listedOperators.Store(true)
	}
	t.current.Store(l)
}

type digest [sha256.Size]byte

type entry[T any] struct {
	digest digest
	holder T
}

// Grant is what an agent's token is bound to. An empty member is the caller's to choose.
type Grant struct {
	Tenant string
	Agent  string
	User   string
}

// Agent returns the grant of the agent token in the named header of r. With no
// tokens file it returns the empty grant, which binds nothing.
func (t *Tokens) Agent(r *http.Request, header string) (Grant, error) {
	if t == nil {
		return Grant{}, nil
	}
	grant, found := find(t.current.Load().agents, Presented(r, header))
	if !found {
		return Grant{}, fmt.Errorf("%w in the %s header", ErrUnknownToken, header)
	}
	return grant, nil
}

// Presented returns the token in the named header, with or without the scheme
// "Bearer". A header that is given twice holds none.
func Presented(r *http.Request, header string) string {
	values := r.Header.Values(header)
	if len(values) != 1 {
		return ""
	}
	if scheme, token, found := strings.Cut(values[0], " "); found && strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return values[0]
}

// find compares digests, and all of them, so its time tells nothing of a token.
func find[T any](entries []entry[T], token string) (holder T, found bool) {
	// A file may hold the digest of a short or empty token, which loading cannot tell.
	if len(token) < minTokenLength {
		return holder, false
	}
	presented := sha256.Sum256([]byte(token))
	for i := range entries {
		if subtle.ConstantTimeCompare(presented[:], entries[i].digest[:]) == 1 {
			holder, found = entries[i].holder, true
		}
	}
	return holder, found
}

// Bind fills in what the event leaves empty of its tenant, agent and run.user.
// If the event claims another than the grant's, it is left as it was.
func (g Grant) Bind(event *bus.Event) error {
	if err := cmp.Or(
		checkClaim("tenant", g.Tenant, event.Tenant),
		checkClaim("agent", g.Agent, event.Agent),
		checkClaim("run.user", g.User, event.Run.User),
	); err != nil {
		return err
	}
	event.Tenant = cmp.Or(g.Tenant, event.Tenant)
	event.Agent = cmp.Or(g.Agent, event.Agent)
	event.Run.User = cmp.Or(g.User, event.Run.User)
	return nil
}

func checkClaim(what, bound, claimed string) error {
	if bound != "" && claimed != "" && claimed != bound {
		return fmt.Errorf("the token is bound to another %s", what)
	}
	return nil
}
