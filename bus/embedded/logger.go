package embedded

import (
	"fmt"
	"log/slog"
)

// logger passes on the server's warnings and errors. The server reports a failed
// start only by logging it as fatal.
type logger struct {
	to    *slog.Logger
	fatal chan string
	// trouble is told of each error, so that a failed write is seen at once.
	trouble chan<- struct{}
}

func (l *logger) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Sprintf(format, args...):
	default:
		l.Errorf(format, args...)
	}
}

func (l *logger) Errorf(format string, args ...any) {
	l.to.Error("nats-server", "detail", fmt.Sprintf(format, args...))
	select {
	case l.trouble <- struct{}{}:
	default:
	}
}

func (l *logger) Warnf(format string, args ...any) {
	l.to.Warn("nats-server", "detail", fmt.Sprintf(format, args...))
}

func (*logger) Noticef(string, ...any) {}
func (*logger) Debugf(string, ...any)  {}
func (*logger) Tracef(string, ...any)  {}
