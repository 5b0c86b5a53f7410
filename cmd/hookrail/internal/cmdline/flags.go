package cmdline

import (
	"cmp"

	"github.com/nats-io/nats.go"
	"github.com/spf13/pflag"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
)

// RegisterNATS adds the flags that say where NATS is and how to sign in.
func RegisterNATS(flags *pflag.FlagSet, to *bus.Connection) {
	flags.StringVar(&to.URL, "nats", nats.DefaultURL, "NATS server `URL`s, with commas between (also NATS_URL)")
	flags.StringVar(&to.CredentialsFile, "creds", "", "NATS credentials `FILE`")
	flags.StringVar(&to.NKeyFile, "nkey", "", "NATS NKey seed `FILE`")
	RegisterSignIn(flags, to)
	flags.StringVar(&to.CAFile, "tls-ca", "", "`FILE` of the certificates that verify the NATS server")
	flags.StringVar(&to.CertFile, "tls-cert", "", "client certificate `FILE`")
	flags.StringVar(&to.KeyFile, "tls-key", "", "client key `FILE`")
	flags.StringVar(&to.JetStreamDomain, "js-domain", "", "the JetStream `DOMAIN` that holds the streams, if the server is a leaf node outside it")
	flags.StringVar(&to.InboxPrefix, "inbox-prefix", "", "`PREFIX` of this connection's reply subjects")
}

// RegisterSignIn adds the flags for a NATS token, user and password alone.
func RegisterSignIn(flags *pflag.FlagSet, to *bus.Connection) {
	flags.StringVar(&to.Token, "nats-token", "", "NATS `TOKEN`; best given as HOOKRAIL_NATS_TOKEN")
	flags.StringVar(&to.User, "nats-user", "", "NATS user `NAME`")
	flags.StringVar(&to.Password, "nats-password", "", "NATS `PASSWORD`; best given as HOOKRAIL_NATS_PASSWORD")
}

// AgentFlags say on whose behalf a command sends events.
type AgentFlags struct {
	Tenant, Agent, RunJSON string
}

// Register adds the flags.
func (f *AgentFlags) Register(flags *pflag.FlagSet, defaultAgent string) {
	flags.StringVar(&f.Tenant, "tenant", "default", "the tenant's `NAME`")
	flags.StringVar(&f.Agent, "agent", defaultAgent, "the agent's `NAME`")
	flags.StringVar(&f.RunJSON, "run", "", "the run's details as a `JSON` object, such as {\"user\":\"u-4\"}")
}

// Run checks all three flags, and returns the run.
func (f *AgentFlags) Run() (bus.Run, error) {
	if err := cmp.Or(bus.CheckName(f.Tenant), bus.CheckName(f.Agent)); err != nil {
		return bus.Run{}, UsageErrorf("%w", err)
	}
	if f.RunJSON == "" {
		return bus.Run{}, nil
	}
	run, err := bus.ParseRun([]byte(f.RunJSON))
	if err != nil {
		return bus.Run{}, UsageErrorf("--run: %w", err)
	}
	return run, nil
}

// Client connects as the agent. Tenant and Agent of options are filled in.
func (f *AgentFlags) Client(to bus.Connection, options agentclient.Options) (*agentclient.Client, error) {
	options.Tenant, options.Agent = f.Tenant, f.Agent
	return agentclient.Connect(to, options)
}
