package worker

import (
	"context"

	"github.com/hookrail/hookrail/processors/internal/policy/loader"
	"github.com/hookrail/hookrail/processors/internal/store/table"
	"github.com/hookrail/hookrail/processors/internal/stream/recorder"
)

// version is one configuration in force. A call takes it once, and so sees only one.
type version struct {
	*loader.Config
	recorder *recorder.Recorder
	// variables is a digest of the values that were filled in, or empty if there were none.
	variables string
}

// fingerprint is the same only for workers that decide alike.
func (v *version) fingerprint() string { return v.Version + v.variables }

func (w *Worker) load() (*loader.Config, error) {
	options := loader.Options{Types: w.options.Types, Conn: w.conn, State: w.state, Logger: w.logger}
	return loader.Open(w.options.ConfigFile, w.options.ConfigText, options)
}

func (w *Worker) use(loaded *loader.Config) error {
	compiled, err := recorder.New(loaded.Audit)
	if err != nil {
		return err
	}
	for _, warning := range loaded.Warnings {
		w.logger.Warn(warning)
	}
	v := &version{Config: loaded, recorder: compiled}
	if len(loaded.Variables) > 0 && w.salt != nil {
		v.variables = w.salt.Digest(loaded.Variables)
	}
	w.active.Store(v)
	return nil
}

// noteConfig returns the version that the fleet had before. A store that is full keeps no worker from starting.
func (w *Worker) noteConfig(ctx context.Context, loaded *loader.Config) (previous string) {
	ctx, cancel := context.WithTimeout(ctx, 2*table.TryTimeout)
	defer cancel()
	salt, previous, err := w.state.Vault.NoteConfig(ctx, loaded.Version)
	if err != nil {
		w.logger.Warn("cannot compare the configuration with the fleet's", "error", err)
		return ""
	}
	w.salt = salt
	return previous
}

func (w *Worker) reload(ctx context.Context, loaded *loader.Config, err error) {
	previous := w.active.Load().Version
	if err == nil {
		w.declareBudgets(loaded)
		w.noteConfig(ctx, loaded)
		err = w.use(loaded)
	}
	if err != nil {
		w.reloadError.Store(new(err.Error()))
		w.logger.Error("the changed configuration is refused, and the old one goes on", "config", previous, "error", err)
		return
	}
	w.reloadError.Store(nil)
	w.logger.Info("configuration reloaded", "config", loaded.Version)
	w.announceConfig(ctx, previous, loaded.Version)
}
