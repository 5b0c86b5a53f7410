package access

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"time"
)

const watchEvery = 200 * time.Millisecond

// Watch loads the file again whenever it changes, until ctx ends. If it is refused, the old tokens stay.
// Content counts once two reads in a row agree: half a file could lack the line that limits a token.
func (t *Tokens) Watch(ctx context.Context, logger *slog.Logger) {
	if t == nil {
		return
	}
	ticker := time.NewTicker(watchEvery)
	defer ticker.Stop()
	for handled, previous := t.text, t.text; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		text, err := readFile(t.path)
		if bytes.Equal(text, previous) && !bytes.Equal(text, handled) {
			handled = text
			t.reload(text, err, logger)
		}
		previous = text
	}
}

func (t *Tokens) reload(text []byte, err error, logger *slog.Logger) {
	var loaded *listing
	if err == nil {
		loaded, err = parse(text)
	}
	// The last token can be revoked too.
	if err != nil && !errors.Is(err, errNoToken) {
		logger.Error("the changed tokens file is refused, so the old tokens still work", "file", t.path, "error", err)
		return
	}
	t.use(loaded)
	logger.Info("tokens reloaded", "agents", len(loaded.agents), "operators", len(loaded.operators))
}
