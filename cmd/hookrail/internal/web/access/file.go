package access

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/yamlhint"
)

const (
	fileVersion  = "1"
	maxFileBytes = 1 << 20
)

// Load reads a tokens file, or returns nil if path is empty. Its errors give a
// line and never the text there, as a token may have been typed anywhere.
func Load(path string) (*Tokens, error) {
	if path == "" {
		return nil, nil //nolint:nilnil // A nil *Tokens is a server with no tokens file.
	}
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	loaded, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	tokens := &Tokens{path: path, text: text}
	tokens.use(loaded)
	return tokens, nil
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("reading the tokens file: %w", err)
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("reading the tokens file: %w", err)
	}
	return text, nil
}

// errNoToken comes with an empty listing.
var errNoToken = errors.New("the file lists no token under agents or operators")

func parse(text []byte) (*listing, error) {
	root, err := document(text)
	if err != nil {
		return nil, err
	}
	top, err := members(root, "version", "agents", "operators")
	if err != nil {
		return nil, err
	}
	if top["version"] == nil || top["version"].Value != fileVersion {
		return nil, errors.New("the file must say version: " + fileVersion)
	}
	var tokens listing
	lines := map[digest]int{}
	if tokens.agents, err = entries(top["agents"], lines, readGrant, "tenant", "agent", "user"); err != nil {
		return nil, err
	}
	if tokens.operators, err = entries(top["operators"], lines, readOperator, "name", "user", "read_only", "tenants", "groups"); err != nil {
		return nil, err
	}
	if len(lines) == 0 {
		return &tokens, errNoToken
	}
	return &tokens, nil
}

func document(text []byte) (*yaml.Node, error) {
	if len(text) > maxFileBytes {
		return nil, errors.New("the file is larger than the limit of 1 MiB")
	}
	var first, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	switch err := decoder.Decode(&first); {
	case errors.Is(err, io.EOF):
		return nil, errors.New("the file is empty")
	case err != nil && strings.Contains(err.Error(), "anchor"):
		// This is the one syntax error that quotes the text.
		return nil, errors.New("a value that starts with * or & must be in quotes")
	case err != nil:
		return nil, fmt.Errorf("%w%s", err, yamlhint.For(text, err))
	}
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) {
		return nil, errors.New("the file must hold one YAML document")
	}
	return first.Content[0], nil
}

func members(node *yaml.Node, known ...string) (map[string]*yaml.Node, error) {
	if node.Kind != yaml.MappingNode {
		return nil, fmt.Errorf("line %d: expected the keys %s", node.Line, strings.Join(known, ", "))
	}
	found := map[string]*yaml.Node{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0]
		if !slices.Contains(known, key.Value) {
			return nil, fmt.Errorf("line %d: unknown key; the keys here are %s", key.Line, strings.Join(known, ", "))
		}
		if found[key.Value] != nil {
			return nil, fmt.Errorf("line %d: %s is given twice", key.Line, key.Value)
		}
		found[key.Value] = pair[1]
	}
	return found, nil
}

// entries reads one list of tokens. lines holds where each token of the file stands.
func entries[T any](list *yaml.Node, lines map[digest]int, readHolder func(map[string]string, map[string]*yaml.Node) (T, error), keys ...string) ([]entry[T], error) {
	if list == nil || list.Tag == "!!null" {
		return nil, nil
	}
	if list.Kind != yaml.SequenceNode {
		return nil, fmt.Errorf("line %d: expected a list, each entry starting with -", list.Line)
	}
	var read []entry[T]
	for _, item := range list.Content {
		values, nodes, err := texts(item, append([]string{"token", "sha256"}, keys...))
		if err != nil {
			return nil, err
		}
		sum, sumErr := readDigest(values)
		holder, holderErr := readHolder(values, nodes)
		if err := cmp.Or(sumErr, holderErr); err != nil {
			return nil, fmt.Errorf("line %d: %w", item.Line, err)
		}
		if line, isTaken := lines[sum]; isTaken {
			return nil, fmt.Errorf("line %d: the same token is listed at line %d", item.Line, line)
		}
		lines[sum] = item.Line
		read = append(read, entry[T]{sum, holder})
	}
	return read, nil
}

// texts returns an entry's members, and the text of those that are not lists.
func texts(item *yaml.Node, keys []string) (map[string]string, map[string]*yaml.Node, error) {
	nodes, err := members(item, keys...)
	values := map[string]string{}
	for _, key := range keys {
		if node := nodes[key]; err == nil && node != nil && key != "tenants" && key != "groups" {
			values[key], err = scalar(key, node)
		}
	}
	return values, nodes, err
}

// scalar refuses a blank value: a blank agent or user would widen the token.
func scalar(key string, node *yaml.Node) (string, error) {
	value := strings.TrimSpace(node.Value)
	if node.Kind != yaml.ScalarNode || node.Tag == "!!null" || value == "" {
		return "", fmt.Errorf("line %d: %s must be text, and not blank", node.Line, key)
	}
	if !strings.Contains(value, "${") {
		return value, nil
	}
	name := strings.TrimSuffix(strings.TrimPrefix(value, "${"), "}")
	if value != "${"+name+"}" {
		return "", fmt.Errorf("line %d: a ${VARIABLE} must be the whole of %s", node.Line, key)
	}
	if value = strings.TrimSpace(os.Getenv(name)); value == "" {
		return "", fmt.Errorf("line %d: the variable that %s names is not set, or is blank", node.Line, key)
	}
	return value, nil
}

func readDigest(values map[string]string) (digest, error) {
	token, hexDigest := values["token"], values["sha256"]
	switch {
	case (token == "") == (hexDigest == ""):
		return digest{}, errors.New("give one of token and sha256")
	case token == "":
		sum, err := hex.DecodeString(hexDigest)
		if err != nil || len(sum) != sha256.Size {
			return digest{}, errors.New("sha256 must be 64 hexadecimal digits")
		}
		return digest(sum), nil
	case len(token) < minTokenLength || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return digest{}, fmt.Errorf("a token must be at least %d ASCII characters with no spaces; `openssl rand -hex 32` makes one", minTokenLength)
	}
	return sha256.Sum256([]byte(token)), nil
}

func readGrant(values map[string]string, _ map[string]*yaml.Node) (Grant, error) {
	grant := Grant{Tenant: values["tenant"], Agent: values["agent"], User: values["user"]}
	if grant.Tenant == "" {
		return grant, errors.New("an agent's token needs a tenant")
	}
	return grant, cmp.Or(bus.CheckName(grant.Tenant), bus.CheckName(cmp.Or(grant.Agent, grant.Tenant)))
}
