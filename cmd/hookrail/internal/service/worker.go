package service

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/hookrail/hookrail/processors/worker"
)

// Worker starts one worker.
func Worker(ctx context.Context, config Config, options worker.Options) (*Service, error) {
	return start(ctx, config, func(s *Service) error {
		w, err := s.startWorker(ctx, options)
		if err == nil {
			s.onStop(w.Drain)
		}
		return err
	})
}

// startWorker leaves it to the caller to drain the worker.
func (s *Service) startWorker(ctx context.Context, options worker.Options) (*worker.Worker, error) {
	options.Logger = s.config.Logger
	conn, err := s.Connect("worker")
	if err != nil {
		return nil, err
	}
	if options.TracerProvider, err = s.startTracing(ctx); err != nil {
		return nil, err
	}
	starting, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	w, err := worker.Start(starting, conn, options)
	if err != nil {
		return nil, err
	}
	s.web.readiness = append(s.web.readiness, w.Ready)
	registerWorkerMetrics(s.web.registry, w)
	status := w.Status()
	options.Logger.Info("worker started", "worker", status.ID, "config", status.Config, "hooks", len(status.Hooks))
	return w, nil
}

// registerWorkerMetrics adds what only the process itself knows. Decisions are counted from the stream.
func registerWorkerMetrics(registry *prometheus.Registry, w *worker.Worker) {
	gauge := func(name, help string, value func(worker.Status) int) {
		registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "hookrail_worker_" + name, Help: help},
			func() float64 { return float64(value(w.Status())) }))
	}
	counter := func(name, help string, value func(worker.Status) int64) {
		registry.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{Name: "hookrail_worker_" + name, Help: help},
			func() float64 { return float64(value(w.Status())) }))
	}
	gauge("concurrency", "Events that this worker may decide at once.", func(s worker.Status) int { return s.Concurrency })
	gauge("running", "Events being decided.", func(s worker.Status) int { return s.Running })
	gauge("queued", "Events waiting for a place.", func(s worker.Status) int { return s.Queued })
	gauge("audit_backlog", "Records that the stream has not yet acknowledged.", func(s worker.Status) int { return s.AuditBacklog })
	gauge("reload_refused", "1 while the changed configuration file is refused.", func(s worker.Status) int { return min(1, len(s.ReloadError)) })
	gauge("unreadable_rows", "Stored stops and budgets that this worker cannot read.", func(s worker.Status) int { return s.UnreadableRows })
	counter("decided_total", "Events that this process decided.", func(s worker.Status) int64 { return s.Decided })
	counter("shed_total", "Events that this process denied as overloaded.", func(s worker.Status) int64 { return s.Shed })
}
