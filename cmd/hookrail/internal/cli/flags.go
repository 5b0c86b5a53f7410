package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/spf13/pflag"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/service"
)

// natsFlags say where NATS is and how to sign in.
type natsFlags struct{ bus.Connection }

func (f *natsFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.URL, "nats", nats.DefaultURL, "NATS server `URL`s, with commas between (also NATS_URL)")
	flags.StringVar(&f.CredentialsFile, "creds", "", "NATS credentials `FILE`")
	flags.StringVar(&f.NKeyFile, "nkey", "", "NATS NKey seed `FILE`")
	f.registerSignIn(flags)
	flags.StringVar(&f.CAFile, "tls-ca", "", "`FILE` of the certificates that verify the NATS server")
	flags.StringVar(&f.CertFile, "tls-cert", "", "client certificate `FILE`")
	flags.StringVar(&f.KeyFile, "tls-key", "", "client key `FILE`")
	flags.StringVar(&f.JetStreamDomain, "js-domain", "", "the JetStream `DOMAIN` that holds the streams, if the server is a leaf node outside it")
	flags.StringVar(&f.InboxPrefix, "inbox-prefix", "", "`PREFIX` of this connection's reply subjects")
}

func (f *natsFlags) registerSignIn(flags *pflag.FlagSet) {
	flags.StringVar(&f.Token, "nats-token", "", "NATS `TOKEN`; best given as HOOKRAIL_NATS_TOKEN")
	flags.StringVar(&f.User, "nats-user", "", "NATS user `NAME`")
	flags.StringVar(&f.Password, "nats-password", "", "NATS `PASSWORD`; best given as HOOKRAIL_NATS_PASSWORD")
}

// The kinds of NATS user that commands are meant to sign in as.
const (
	roleAuditor  = "auditor"
	roleOperator = "operator"
	roleSetup    = "setup"
)

// connect prints what the server forbids, as it would otherwise look like a timeout.
func (f *natsFlags) connect(role string, options ...nats.Option) (*nats.Conn, error) {
	var once sync.Once
	printForbidden := nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
		if errors.Is(err, nats.ErrPermissionViolation) {
			once.Do(func() { fmt.Fprintln(os.Stderr, "hookrail:", printable(err.Error())) })
		}
	})
	conn, err := service.Dial(f.Connection, role, append([]nats.Option{printForbidden}, options...)...)
	return conn, withServerHint(err)
}

func withServerHint(err error) error {
	if errors.Is(err, nats.ErrNoServers) {
		return fmt.Errorf("%w; start one with `hookrail serve`, or give --nats", err)
	}
	return err
}

// agentFlags say on whose behalf a command sends events.
type agentFlags struct {
	tenant, agent, runJSON string
}

func (f *agentFlags) register(flags *pflag.FlagSet, defaultAgent string) {
	flags.StringVar(&f.tenant, "tenant", "default", "the tenant's `NAME`")
	flags.StringVar(&f.agent, "agent", defaultAgent, "the agent's `NAME`")
	flags.StringVar(&f.runJSON, "run", "", "the run's details as a `JSON` object, such as {\"user\":\"u-4\"}")
}

// run checks all three flags, and returns the run.
func (f *agentFlags) run() (bus.Run, error) {
	if err := cmp.Or(bus.CheckName(f.tenant), bus.CheckName(f.agent)); err != nil {
		return bus.Run{}, usageErrorf("%w", err)
	}
	if f.runJSON == "" {
		return bus.Run{}, nil
	}
	run, err := bus.ParseRun([]byte(f.runJSON))
	if err != nil {
		return bus.Run{}, usageErrorf("--run: %w", err)
	}
	return run, nil
}

// client connects as the agent. Tenant and Agent of options are filled in.
func (f *agentFlags) client(server *natsFlags, options agentclient.Options) (*agentclient.Client, error) {
	options.Tenant, options.Agent = f.tenant, f.agent
	return agentclient.Connect(server.Connection, options)
}

// logFlags say how a service logs. Logs go to standard error.
type logFlags struct {
	level, format string
}

func (f *logFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.level, "log-level", "info", "`LEVEL`: debug, info, warn or error; debug shows hooks' own errors, which may quote an event")
	flags.StringVar(&f.format, "log-format", "text", "`FORMAT`: text or json")
}

func (f *logFlags) logger() (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(f.level)) != nil {
		return nil, usageErrorf("--log-level must be debug, info, warn or error")
	}
	options := &slog.HandlerOptions{Level: level}
	switch f.format {
	case "text":
		return slog.New(slog.NewTextHandler(os.Stderr, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(os.Stderr, options)), nil
	}
	return nil, usageErrorf("--log-format must be text or json")
}

func registerConfigFlag(flags *pflag.FlagSet, path *string) {
	flags.StringVarP(path, "config", "c", "", "configuration `FILE`; with none, the chain is redact alone")
}

func registerJSONFlag(flags *pflag.FlagSet, asJSON *bool) {
	flags.BoolVar(asJSON, "json", false, "print JSON")
}
