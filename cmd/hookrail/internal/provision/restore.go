package provision

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookrail/hookrail/bus/unstable/streams"
)

const (
	maxManifestBytes = 1 << 20
	// restoreAPILevel is that of NATS 2.15, the first to read the snapshots that copyRows writes.
	restoreAPILevel = 5
)

// BackupFile is a backup that was found whole.
type BackupFile struct {
	Manifest
	files fs.FS
}

// ReadBackup reads all of a backup and compares its checksums, so that damage shows before a stream is made.
func ReadBackup(file io.ReaderAt, size int64) (*BackupFile, error) {
	files, err := zip.NewReader(file, size)
	if err != nil {
		return nil, errors.New("it is not a file from `hookrail backup`, or it was cut short or saved as text")
	}
	backup := &BackupFile{files: files}
	var manifest bytes.Buffer
	if err := backup.copyEntry(&manifest, manifestName, maxManifestBytes); err != nil {
		return nil, err
	}
	// Another version may not fit the fields, and is then still named.
	switch err := json.Unmarshal(manifest.Bytes(), &backup.Manifest); {
	case backup.Format != backupFormat:
		return nil, errors.New("it is not a file from `hookrail backup`")
	case backup.Version != backupVersion:
		return nil, fmt.Errorf("it has version %d, and this hookrail reads version %d", backup.Version, backupVersion)
	case err != nil:
		return nil, fmt.Errorf("its %s is damaged: %w", manifestName, err)
	}
	for i := range backup.Streams {
		name := backup.Streams[i].Config.Name
		if !slices.Contains(Names(), name) {
			return nil, fmt.Errorf("it holds the stream %q, which this hookrail does not know; use the version that made it", name)
		}
		if err := backup.copyEntry(io.Discard, name+snapshotSuffix, math.MaxInt64); err != nil {
			return nil, err
		}
	}
	return backup, nil
}

func (b *BackupFile) copyEntry(to io.Writer, name string, limit int64) error {
	entry, err := b.files.Open(name)
	if err != nil {
		return fmt.Errorf("it is not a whole file from `hookrail backup`: it has no %s", name)
	}
	defer func() { _ = entry.Close() }()
	if _, err := io.Copy(to, io.LimitReader(entry, limit)); err != nil {
		return fmt.Errorf("its %s is damaged: %w", name, err)
	}
	return nil
}

// Restore creates the backup's streams in an account that has none of Hookrail's. With replicas of zero, each
// keeps its number and placement.
func (b *BackupFile) Restore(ctx context.Context, js jetstream.JetStream, replicas int) error {
	if err := checkEmpty(ctx, js); err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	// The audit stream is the first. As the largest, it is the likeliest to be refused.
	for _, saved := range b.Streams {
		if replicas > 0 {
			saved.Config.Replicas, saved.Config.Placement = replicas, nil
		}
		subject, err := beginRestore(ctx, js, &saved)
		if err == nil {
			err = b.fill(ctx, js, subject, &saved)
		}
		if _, refused := errors.AsType[*jetstream.APIError](err); refused && checkEmpty(ctx, js) == nil {
			return fmt.Errorf("nothing was changed: NATS refuses the stream %s with --replicas %d: %w", saved.Config.Name, saved.Config.Replicas, err)
		}
		if err != nil {
			return fmt.Errorf("restoring the stream %s: %w\nThe restore is incomplete. Start no worker on it: empty the servers' storage, and restore again", saved.Config.Name, err)
		}
	}
	return nil
}

func checkEmpty(ctx context.Context, js jetstream.JetStream) error {
	for _, name := range Names() {
		_, err := openStream(ctx, js, name)
		if err == nil {
			return fmt.Errorf("the stream %s exists, and a restore replaces none. Restore to empty storage, before setup, serve or a worker has run on it", name)
		}
		if !errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
	}
	account, err := js.AccountInfo(ctx)
	if err == nil && account.API.Level < restoreAPILevel {
		return errors.New("a restore needs NATS 2.15 or later")
	}
	return err
}

// beginRestore returns the subject that takes the snapshot.
func beginRestore(ctx context.Context, js jetstream.JetStream, saved *SavedStream) (string, error) {
	body, err := json.Marshal(saved)
	if err != nil {
		return "", err
	}
	for deadline := time.Now().Add(requestTimeout); ; time.Sleep(streams.RetryPause) {
		reply, err := request(ctx, js.Conn(), streams.APIPrefix(js)+"STREAM.RESTORE."+saved.Config.Name, body)
		// A new cluster answers before all its servers have joined. Any other failure may have begun a restore.
		if reply.Error == nil || reply.Error.ErrorCode != streams.ErrCodeNoPeers || time.Now().After(deadline) {
			return reply.DeliverSubject, err
		}
	}
}

// fill returns once every replica has the stream, as the server answers when one has.
func (b *BackupFile) fill(ctx context.Context, js jetstream.JetStream, subject string, saved *SavedStream) error {
	snapshot, err := b.files.Open(saved.Config.Name + snapshotSuffix)
	if err != nil {
		return err
	}
	defer func() { _ = snapshot.Close() }()
	if err := sendSnapshot(ctx, js.Conn(), subject, snapshot); err != nil {
		return err
	}
	// A slow network still copies a mebibyte a second.
	deadline := time.Now().Add(requestTimeout + time.Duration(saved.State.Bytes>>20)*time.Second)
	for ; time.Now().Before(deadline); time.Sleep(streams.RetryPause / 5) {
		stream, err := openStream(ctx, js, saved.Config.Name)
		if err != nil || isReplicated(stream.CachedInfo()) {
			return err
		}
	}
	return errors.New("its replicas did not catch up")
}

func isReplicated(info *jetstream.StreamInfo) bool {
	if info.Config.Replicas <= 1 {
		return true
	}
	return info.Cluster != nil && info.Cluster.Leader != "" && len(info.Cluster.Replicas) == info.Config.Replicas-1 &&
		!slices.ContainsFunc(info.Cluster.Replicas, func(peer *jetstream.PeerInfo) bool { return !peer.Current })
}
