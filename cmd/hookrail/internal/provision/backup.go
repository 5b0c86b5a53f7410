package provision

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A backup is a ZIP file with a manifest, and a snapshot of each stream in the format that NATS restores.
const (
	backupFormat   = "hookrail.backup"
	backupVersion  = 1
	manifestName   = "manifest.json"
	snapshotSuffix = ".snapshot"

	// requestTimeout outlasts an election.
	requestTimeout = 30 * time.Second
)

// Manifest describes a backup.
type Manifest struct {
	Format  string        `json:"format"`
	Version int           `json:"version"`
	Started time.Time     `json:"started"`
	Streams []SavedStream `json:"streams"`
}

// SavedStream is a stream as it was when its copy began.
type SavedStream struct {
	Config jetstream.StreamConfig `json:"config"`
	State  jetstream.StreamState  `json:"state"`
}

// Backup copies each stream that exists, as it is at one moment, while it goes on being written.
func Backup(ctx context.Context, js jetstream.JetStream, out io.Writer) (*Manifest, error) {
	manifest := &Manifest{Format: backupFormat, Version: backupVersion, Started: time.Now().UTC()}
	file := zip.NewWriter(out)
	// The audit stream comes last, so that it holds every record that the saved totals have counted.
	for _, name := range slices.Backward(Names()) {
		stream, err := openStream(ctx, js, name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("reading the stream %s: %w", name, err)
		}
		saved := SavedStream{stream.CachedInfo().Config, stream.CachedInfo().State}
		// Snapshots are compressed already.
		entry, err := file.CreateHeader(&zip.FileHeader{Name: name + snapshotSuffix, Method: zip.Store, Modified: manifest.Started})
		if err != nil {
			return nil, err
		}
		if saved.Config.MaxMsgsPerSubject > 0 {
			err = copyRows(ctx, js, stream, entry)
		} else {
			err = receiveSnapshot(ctx, js, name, entry)
		}
		if err != nil {
			return nil, fmt.Errorf("copying the stream %s: %w", name, err)
		}
		manifest.Streams = slices.Insert(manifest.Streams, 0, saved)
	}
	if len(manifest.Streams) == 0 {
		return nil, errors.New("this NATS account has none of Hookrail's streams; check --nats and the user")
	}
	entry, err := file.CreateHeader(&zip.FileHeader{Name: manifestName, Modified: manifest.Started})
	if err != nil {
		return nil, err
	}
	return manifest, errors.Join(json.NewEncoder(entry).Encode(manifest), file.Close())
}

func openStream(ctx context.Context, js jetstream.JetStream, name string) (stream jetstream.Stream, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err = retry(ctx, func(ctx context.Context) (err error) {
		stream, err = js.Stream(ctx, name)
		return err
	})
	return stream, err
}
