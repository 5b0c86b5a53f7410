package cmdline

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/bus/unstable/tlsfile"
)

const maxTokenFileBytes = 4096

// WorkersFlags say how an agent reaches the workers: on NATS, or through a gateway.
type WorkersFlags struct {
	bus.Connection
	Gateway, token, TokenFile string

	flags *pflag.FlagSet
}

// Register adds the flags.
func (f *WorkersFlags) Register(flags *pflag.FlagSet) {
	f.flags = flags
	RegisterNATS(flags, &f.Connection)
	flags.StringVar(&f.Gateway, "gateway", "", "`URL` of an HTTPS gateway to use in place of NATS; the --tls flags then apply to it")
	flags.StringVar(&f.token, "token", "", "an agent's `TOKEN` for --gateway; best given as HOOKRAIL_TOKEN or with --token-file")
	flags.StringVar(&f.TokenFile, "token-file", "", "`FILE` that holds the token for --gateway")
}

// Client takes the run as --run gave it.
func (f *WorkersFlags) Client(run bus.Run, options agentclient.Options) (*agentclient.Client, error) {
	if f.Gateway == "" {
		return agentclient.Connect(f.Connection, options)
	}
	token, tokenErr := f.ReadToken()
	config, tlsErr := f.TLSConfig()
	if err := errors.Join(tokenErr, tlsErr); err != nil {
		return nil, UsageErrorf("%w", err)
	}
	client, err := agentclient.ConnectGateway(agentclient.Gateway{URL: f.withDefaults(run), Token: token, TLS: config}, options)
	if err != nil {
		return nil, UsageErrorf("%w", err)
	}
	return client, nil
}

// withDefaults tells the gateway which names the user did not choose, so that the token's own replace them.
func (f *WorkersFlags) withDefaults(run bus.Run) string {
	address, err := url.Parse(f.Gateway)
	if err != nil {
		return f.Gateway // The client says what is wrong with it.
	}
	query := address.Query()
	for name, chosen := range map[string]bool{"tenant": f.flags.Changed("tenant"), "agent": f.flags.Changed("agent"), "user": run.User != ""} {
		if !chosen {
			query.Add("default", name)
		}
	}
	address.RawQuery = query.Encode()
	return address.String()
}

// ReadToken returns the token for the gateway.
func (f *WorkersFlags) ReadToken() (string, error) {
	if f.TokenFile == "" {
		return f.token, nil
	}
	file, err := os.Open(f.TokenFile)
	if err != nil {
		return "", fmt.Errorf("--token-file: %w", err)
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, maxTokenFileBytes+1))
	token := strings.TrimSpace(strings.TrimLeft(string(text), "\ufeff"))
	if err != nil || token == "" || len(text) > maxTokenFileBytes {
		return "", errors.New("--token-file must be a file of at most 4 KiB that holds a token")
	}
	return token, nil
}

// TLSConfig returns the settings for the gateway.
func (f *WorkersFlags) TLSConfig() (*tls.Config, error) {
	config := &tls.Config{}
	if f.CAFile != "" {
		roots, err := tlsfile.Roots(f.CAFile)
		if err != nil {
			return nil, fmt.Errorf("--tls-ca: %w", err)
		}
		config.RootCAs = roots
	}
	if f.CertFile != "" || f.KeyFile != "" {
		own, err := tlsfile.KeyPair(f.CertFile, f.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		config.Certificates = []tls.Certificate{own}
	}
	return config, nil
}
