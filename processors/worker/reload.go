package worker

import (
	"github.com/hookrail/hookrail/processors/internal/policy/loader"
	"github.com/hookrail/hookrail/processors/internal/stream/recorder"
)

// version is one configuration in force. A call takes it once, and so sees only one.
type version struct {
	*loader.Config
	recorder *recorder.Recorder
}

func (w *Worker) load() (*loader.Config, error) {
	options := loader.Options{Types: w.options.Types, Conn: w.conn, State: w.state, Logger: w.logger}
	loaded, err := loader.Open(w.options.ConfigFile, w.options.ConfigText, options)
	if err != nil {
		return nil, err
	}
	return loaded, w.use(loaded)
}

func (w *Worker) use(loaded *loader.Config) error {
	compiled, err := recorder.New(loaded.Audit)
	if err != nil {
		return err
	}
	for _, warning := range loaded.Warnings {
		w.logger.Warn(warning)
	}
	w.active.Store(&version{loaded, compiled})
	return nil
}

func (w *Worker) reload(loaded *loader.Config, err error) {
	if err == nil {
		w.declareBudgets(loaded)
		err = w.use(loaded)
	}
	if err != nil {
		w.reloadError.Store(new(err.Error()))
		w.logger.Error("the changed configuration is refused, and the old one goes on", "config", w.active.Load().Version, "error", err)
		return
	}
	w.reloadError.Store(nil)
	w.logger.Info("configuration reloaded", "config", loaded.Version)
}

func (v *version) fingerprint() string { return v.Version }
