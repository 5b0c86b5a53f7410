package access

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/state"
)

// localOperator is the name under which the actions of a made token are recorded.
const localOperator = "local"

// Operator returns the operator who holds token. With no tokens file there is none.
func (t *Tokens) Operator(token string) (state.Operator, error) {
	if operator, found := find(t.operators(), token); found {
		return operator, nil
	}
	return state.Operator{}, ErrUnknownToken
}

func (t *Tokens) operators() []entry[state.Operator] {
	if t == nil {
		return nil
	}
	return t.current.Load().operators
}

// SignIn returns how the console of a server on address finds its operators. If it is on loopback and no
// operator is listed, one token is made and returned. It works until the process ends or an operator is listed.
func (t *Tokens) SignIn(address string) (operator func(token string) (state.Operator, error), made string) {
	if !IsLoopback(address) || len(t.operators()) > 0 {
		return t.Operator, ""
	}
	made = rand.Text()
	local := []entry[state.Operator]{{sha256.Sum256([]byte(made)), state.Operator{Name: localOperator, Identity: &state.Identity{}}}}
	return func(token string) (state.Operator, error) {
		if operator, found := find(local, token); found && !t.hadOperators() {
			return operator, nil
		}
		return t.Operator(token)
	}, made
}

func (t *Tokens) hadOperators() bool { return t != nil && t.listedOperators.Load() }

// ProtectFleetWide guards a page that shows every tenant and has no sign-in of its own. Once an
// operator is limited to some tenants, it takes the token of one who is not.
func (t *Tokens) ProtectFleetWide(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		const cause = "this shows every tenant, so it needs the token of an operator with no `tenants`"
		operator, err := t.Operator(Presented(r, "Authorization"))
		switch {
		case !operator.Identity.SeesAll():
			http.Error(w, cause, http.StatusForbidden)
		case err != nil && slices.ContainsFunc(t.operators(), func(e entry[state.Operator]) bool { return !e.holder.Identity.SeesAll() }):
			w.Header().Set("WWW-Authenticate", `Bearer realm="hookrail"`)
			http.Error(w, cause, http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func readOperator(values map[string]string, nodes map[string]*yaml.Node) (state.Operator, error) {
	who := &state.Identity{User: values["user"]}
	var badTenants, badGroups, badFlag error
	who.Tenants, badTenants = names("tenants", nodes["tenants"])
	who.Groups, badGroups = names("groups", nodes["groups"])
	if text := values["read_only"]; text != "" {
		if who.ReadOnly, badFlag = strconv.ParseBool(strings.ToLower(text)); badFlag != nil {
			badFlag = errors.New("read_only must be true or false")
		}
	}
	if values["name"] == "" {
		return state.Operator{}, errors.New("an operator's token needs a name")
	}
	return state.Operator{Name: values["name"], Identity: who}, errors.Join(badTenants, badGroups, badFlag)
}

// names reads a list, or one name, sorted. It refuses an empty list, which would read as no limit.
func names(key string, node *yaml.Node) (all []string, _ error) {
	if node == nil {
		return nil, nil
	}
	items := node.Content
	if node.Kind != yaml.SequenceNode {
		items = []*yaml.Node{node}
	}
	for _, item := range items {
		name, err := scalar(key, item)
		if err != nil || bus.CheckName(name) != nil {
			break
		}
		all = append(all, name)
	}
	if len(all) == 0 || len(all) < len(items) {
		return nil, fmt.Errorf("%s must list one or more names, each 1 to 64 of A-Z, a-z, 0-9, _ and -", key)
	}
	slices.Sort(all)
	return slices.Compact(all), nil
}
