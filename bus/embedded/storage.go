package embedded

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

const (
	checkEvery = time.Second
	// The probe is written where the largest of JetStream's files would end.
	probeOffset = 8 << 20
	probeBytes  = 1 << 20
)

var errWriteFailed = errors.New("a write to the server's disk has failed")

// StorageError is not nil from a failed write until the server stores again.
// NATS gives a stream up at its first failed write, so once the disk takes writes
// the server starts anew, on the same port. Clients see that as a reconnection.
func (s *Server) StorageError() error {
	if s.failed.Load() {
		return errWriteFailed
	}
	return nil
}

// StorageUsed returns, from 0 to 1, how full the disk or JetStream's share of it is, whichever is fuller.
func (s *Server) StorageUsed() float64 {
	used, limit := s.jetStreamUse()
	share := used / max(limit, 1)
	if taken, free, err := diskUse(s.options.DataDir); err == nil {
		share = max(share, taken/max(taken+free, 1))
	}
	return min(share, 1)
}

// StorageFree returns the bytes that JetStream can still store: what the disk has left, or its share of the disk if that is less.
func (s *Server) StorageFree() uint64 {
	used, limit := s.jetStreamUse()
	room := max(limit-used, 0)
	if _, free, err := diskUse(s.options.DataDir); err == nil {
		room = min(room, free)
	}
	return uint64(room)
}

func (s *Server) jetStreamUse() (used, limit float64) {
	info, err := s.nats.Load().Jsz(nil)
	if err != nil {
		return 0, 0
	}
	return float64(info.Store), float64(info.Config.MaxStore)
}

func (s *Server) watchStorage() {
	ticker := time.NewTicker(checkEvery)
	defer ticker.Stop()
	for {
		select {
		case <-s.closing:
			return
		case <-s.trouble:
			s.noteFailure()
		case <-ticker.C:
			if s.noteFailure(); (s.failed.Load() || s.hasOutgrownLimit()) && s.probeDisk() == nil {
				s.restart()
			}
		}
	}
}

func (s *Server) noteFailure() {
	running := s.nats.Load()
	isWriteError := func(e server.HealthzError) bool { return strings.Contains(e.Error, "write error") }
	if s.failed.Load() || (running.JetStreamEnabled() && !slices.ContainsFunc(running.Healthz(&server.HealthzOptions{Details: true}).Errors, isWriteError)) {
		return
	}
	s.failed.Store(true)
	s.options.Logger.Error("a write to the disk has failed; NATS will start anew once the disk takes writes", "data", s.options.DataDir)
}

// hasOutgrownLimit reports that JetStream is full only by the limit that it took at its start,
// three quarters of the room that there was then, and that a new start would give it more.
func (s *Server) hasOutgrownLimit() bool {
	used, limit := s.jetStreamUse()
	if s.fixedLimit || used < 0.95*limit {
		return false
	}
	_, free, err := diskUse(s.options.DataDir)
	return err == nil && 0.75*(used+free) > 1.1*max(used, limit)
}

func (s *Server) probeDisk() error {
	path := filepath.Join(s.options.DataDir, "probe")
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(make([]byte, probeBytes), probeOffset)
	return errors.Join(err, file.Sync(), file.Close(), os.Remove(path))
}

// restart replaces the whole server. With JetStream alone restarted, clients
// would be told that streams are missing while they are still being read.
func (s *Server) restart() {
	settings, err := s.options.settings()
	if err == nil {
		shutDown(s.nats.Load())
		err = s.launch(settings)
	}
	if s.failed.Store(err != nil); err != nil {
		s.options.Logger.Error("NATS could not start anew, and will try again", "error", err)
		return
	}
	s.options.Logger.Info("the disk has room, and NATS has started anew")
}
