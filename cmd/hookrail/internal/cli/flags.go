package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/pflag"

	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/cmdline"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/service"
)

// natsFlags say where NATS is and how to sign in.
type natsFlags struct{ bus.Connection }

func (f *natsFlags) register(flags *pflag.FlagSet) { cmdline.RegisterNATS(flags, &f.Connection) }

// The kinds of NATS user that commands are meant to sign in as.
const (
	roleAuditor  = "auditor"
	roleBackup   = "backup"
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

// untilForbidden ends a job at its first forbidden request. The server answers one with silence, which is not worth waiting out.
func (f *natsFlags) untilForbidden(ctx context.Context, role, purpose string, job func(context.Context, jetstream.JetStream) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conn, err := f.connect(role, nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
		if errors.Is(err, nats.ErrPermissionViolation) {
			cancel()
		}
	}))
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := bus.JetStream(conn)
	if err == nil {
		err = job(ctx, js)
	}
	if forbidden := conn.LastError(); err != nil && errors.Is(forbidden, nats.ErrPermissionViolation) {
		return fmt.Errorf("this NATS user may not %s: %w", purpose, forbidden)
	}
	return err
}

func withServerHint(err error) error {
	if errors.Is(err, nats.ErrNoServers) {
		return fmt.Errorf("%w; start one with `hookrail serve`, or give --nats", err)
	}
	return err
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
