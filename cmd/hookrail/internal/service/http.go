package service

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/hookrail/hookrail/bus/unstable/tlsfile"
)

// Listener says where HTTP is served.
type Listener struct {
	// Address is HOST:PORT. With none, nothing is served.
	Address string
	// CertFile and KeyFile are PEM files that turn TLS on.
	CertFile, KeyFile string
}

// httpServer serves /healthz, /readyz and /metrics, and what the parts add to mux.
type httpServer struct {
	mux      *http.ServeMux
	registry *prometheus.Registry
	// metrics can be wrapped before start.
	metrics http.Handler
	// liveness and readiness hold checks that must all pass. Add to them before start.
	liveness, readiness []func() error

	logger   *slog.Logger
	scheme   string
	listener net.Listener
	server   *http.Server
}

func listen(ctx context.Context, at Listener, logger *slog.Logger) (s *httpServer, err error) {
	s = &httpServer{mux: http.NewServeMux(), registry: prometheus.NewRegistry(), logger: logger, scheme: "http"}
	s.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	s.metrics = promhttp.HandlerFor(s.registry, promhttp.HandlerOpts{})
	s.mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { serveProbe(w, s.liveness) })
	s.mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) { serveProbe(w, slices.Concat(s.liveness, s.readiness)) })
	s.server = &http.Server{
		Handler: s.mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 128 << 10,
		ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}
	if at.Address == "" {
		return s, nil
	}
	if s.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", at.Address); err != nil {
		return nil, fmt.Errorf("--http: %w", err)
	}
	if at.CertFile != "" || at.KeyFile != "" {
		certificate, err := tlsfile.KeyPair(at.CertFile, at.KeyFile)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("--http-cert and --http-key: %w", err), s.listener.Close())
		}
		s.scheme, s.listener = "https", tls.NewListener(s.listener, &tls.Config{Certificates: []tls.Certificate{certificate}})
	}
	return s, nil
}

func serveProbe(w http.ResponseWriter, checks []func() error) {
	for _, check := range checks {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
	}
	_, _ = fmt.Fprintln(w, "ok")
}

func (s *httpServer) url() string {
	if s.listener == nil {
		return ""
	}
	return s.scheme + "://" + s.listener.Addr().String()
}

func (s *httpServer) start() {
	if s.listener == nil {
		return
	}
	s.mux.Handle("GET /metrics", s.metrics)
	go func() {
		if err := s.server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
			s.logger.Error("the HTTP server stopped", "error", err)
		}
	}()
}

// stop lets requests finish until ctx ends. A part whose requests need it to be
// running registers stop again, after itself.
func (s *httpServer) stop(ctx context.Context) error {
	if s.server.Shutdown(ctx) != nil {
		_ = s.server.Close()
	}
	if s.listener != nil {
		_ = s.listener.Close()
	}
	return nil
}
