// Package embedded runs a NATS server with JetStream inside the process.
package embedded

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

const (
	// The most that NATS advises.
	defaultMaxPayload = 8 << 20
	startTimeout      = 2 * time.Minute
)

// Options configure a Server.
type Options struct {
	// Listen is HOST:PORT. Port 0 picks a free one. Default: 127.0.0.1:0.
	// An address beyond loopback is refused unless clients must sign in.
	Listen string
	// DataDir is where JetStream stores its streams. It is required.
	DataDir string
	// MaxPayload is the largest message in bytes. Default: 8 MiB.
	MaxPayload int32
	// Token, or User and Password, must be given by every client if set.
	Token    string
	User     string
	Password string
	// ConfigFile is a nats-server configuration, for users, permissions and TLS.
	// The other options override what it says.
	ConfigFile string
	// Logger gets the server's warnings and errors. Default: none.
	Logger *slog.Logger
}

// Server is a running NATS server.
type Server struct {
	options Options
	url     string
	// fixedLimit is set if the configuration limits JetStream's storage.
	fixedLimit bool
	// nats is replaced after a failed write.
	nats    atomic.Pointer[server.Server]
	failed  atomic.Bool
	trouble chan struct{}

	// Released programs may compare Servers, so no field is a function.
	closing   chan struct{}
	closeOnce sync.Once
	watching  sync.WaitGroup
}

// Start returns once the server takes connections.
func Start(options Options) (*Server, error) {
	settings, err := options.settings()
	if err != nil {
		return nil, err
	}
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	s := &Server{options: options, fixedLimit: settings.JetStreamMaxStore > 0, trouble: make(chan struct{}, 1), closing: make(chan struct{})}
	if err := s.launch(settings); err != nil {
		return nil, err
	}
	// The server has put the port that it took into its settings.
	s.url, s.options.Listen = s.nats.Load().ClientURL(), net.JoinHostPort(settings.Host, strconv.Itoa(settings.Port))
	s.watching.Go(s.watchStorage)
	return s, nil
}

func (s *Server) launch(settings *server.Options) error {
	started, err := server.NewServer(settings)
	if err != nil {
		return fmt.Errorf("starting NATS: %w", err)
	}
	log := &logger{to: s.options.Logger, fatal: make(chan string, 1), trouble: s.trouble}
	started.SetLogger(log, false, false)
	started.Start()
	select {
	case reason := <-log.fatal:
		shutDown(started)
		return errors.New("starting NATS: " + reason)
	default:
	}
	if !started.ReadyForConnections(startTimeout) {
		shutDown(started)
		return errors.New("starting NATS: it did not become ready")
	}
	s.nats.Store(started)
	return nil
}

func (o Options) settings() (*server.Options, error) {
	if o.DataDir == "" {
		return nil, errors.New("the embedded server needs a data directory")
	}
	settings := new(server.Options)
	if o.ConfigFile != "" {
		if err := settings.ProcessConfigFile(o.ConfigFile); err != nil {
			return nil, fmt.Errorf("reading the NATS configuration: %w", err)
		}
	}
	host, portText, err := net.SplitHostPort(cmp.Or(o.Listen, "127.0.0.1:0"))
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil {
		return nil, fmt.Errorf("the listen address %q must be HOST:PORT", o.Listen)
	}
	settings.Host, settings.Port = host, cmp.Or(int(port), server.RANDOM_PORT)
	settings.JetStream, settings.StoreDir, settings.NoSigs = true, o.DataDir, true
	settings.MaxPayload = cmp.Or(o.MaxPayload, settings.MaxPayload, defaultMaxPayload)
	settings.Authorization = cmp.Or(o.Token, settings.Authorization)
	settings.Username, settings.Password = cmp.Or(o.User, settings.Username), cmp.Or(o.Password, settings.Password)
	// The default, 64 MiB, cuts a worker off in a burst of large events that it could have shed.
	settings.MaxPending = cmp.Or(settings.MaxPending, 256<<20)
	// A vanished worker keeps its share of the calls until its pings fail.
	settings.PingInterval = cmp.Or(settings.PingInterval, 5*time.Second)
	if !isLoopback(host) && !requiresSignIn(settings) {
		return nil, fmt.Errorf("refusing to listen on %s with no authentication: anyone could speak as any agent or answer as a worker", o.Listen)
	}
	return settings, nil
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

func requiresSignIn(s *server.Options) bool {
	return s.NoAuthUser == "" && (s.Authorization != "" || (s.Username != "" && s.Password != "") ||
		len(s.Users) > 0 || len(s.Nkeys) > 0 || len(s.TrustedOperators) > 0 || s.TLSVerify)
}

// URL returns the address that clients dial.
func (s *Server) URL() string { return s.url }

// InProcess returns an option that connects to the server without TCP.
func (s *Server) InProcess() nats.Option { return nats.InProcessServer(inProcess{s}) }

type inProcess struct{ *Server }

func (p inProcess) InProcessConn() (net.Conn, error) { return p.nats.Load().InProcessConn() }

// Close stops the server and waits until its stores are on disk.
func (s *Server) Close() {
	s.closeOnce.Do(func() { close(s.closing) })
	s.watching.Wait()
	shutDown(s.nats.Load())
}

func shutDown(running *server.Server) {
	running.Shutdown()
	running.WaitForShutdown()
}
