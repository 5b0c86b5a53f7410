package cli

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
)

const maxTokenFileBytes = 4096

// workersFlags say how an agent reaches the workers: on NATS, or through a gateway.
type workersFlags struct {
	natsFlags
	gateway, token, tokenFile string

	flags *pflag.FlagSet
}

func (f *workersFlags) register(flags *pflag.FlagSet) {
	f.flags = flags
	f.natsFlags.register(flags)
	flags.StringVar(&f.gateway, "gateway", "", "`URL` of an HTTPS gateway to use in place of NATS; the --tls flags then apply to it")
	flags.StringVar(&f.token, "token", "", "an agent's `TOKEN` for --gateway; best given as HOOKRAIL_TOKEN or with --token-file")
	flags.StringVar(&f.tokenFile, "token-file", "", "`FILE` that holds the token for --gateway")
}

// client takes the run as --run gave it.
func (f *workersFlags) client(run bus.Run, options agentclient.Options) (*agentclient.Client, error) {
	if f.gateway == "" {
		return agentclient.Connect(f.Connection, options)
	}
	token, tokenErr := f.readToken()
	config, tlsErr := f.tlsConfig()
	if err := errors.Join(tokenErr, tlsErr); err != nil {
		return nil, usageErrorf("%w", err)
	}
	client, err := agentclient.ConnectGateway(agentclient.Gateway{URL: f.withDefaults(run), Token: token, TLS: config}, options)
	if err != nil {
		return nil, usageErrorf("%w", err)
	}
	return client, nil
}

// withDefaults tells the gateway which names the user did not choose, so that the token's own replace them.
func (f *workersFlags) withDefaults(run bus.Run) string {
	address, err := url.Parse(f.gateway)
	if err != nil {
		return f.gateway // The client says what is wrong with it.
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

func (f *workersFlags) readToken() (string, error) {
	if f.tokenFile == "" {
		return f.token, nil
	}
	file, err := os.Open(f.tokenFile)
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

func (f *workersFlags) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{}
	if f.CAFile != "" {
		roots, err := os.ReadFile(f.CAFile)
		if err != nil {
			return nil, fmt.Errorf("--tls-ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(roots) {
			return nil, errors.New("--tls-ca holds no certificate in PEM form")
		}
	}
	if f.CertFile != "" || f.KeyFile != "" {
		own, err := tls.LoadX509KeyPair(f.CertFile, f.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		config.Certificates = []tls.Certificate{own}
	}
	return config, nil
}
