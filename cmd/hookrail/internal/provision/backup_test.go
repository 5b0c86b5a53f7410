package provision

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/bus/embedded"
)

const ledger, rowPrefix = "HOOKRAIL_LEDGER", "hookrail.state.ledger."

func emptyServer(t *testing.T) jetstream.JetStream {
	server, err := embedded.Start(embedded.Options{DataDir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(server.Close)
	conn, err := nats.Connect(server.URL())
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	return js
}

func serverWithStreams(t *testing.T) jetstream.JetStream {
	js := emptyServer(t)
	_, err := Run(t.Context(), js, Settings{})
	require.NoError(t, err)
	return js
}

func backUp(t *testing.T, js jetstream.JetStream) []byte {
	var file bytes.Buffer
	_, err := Backup(t.Context(), js, &file)
	require.NoError(t, err)
	return file.Bytes()
}

func restore(t *testing.T, js jetstream.JetStream, file []byte, replicas int) error {
	backup, err := ReadBackup(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return err
	}
	return backup.Restore(t.Context(), js, replicas)
}

func ledgerOf(t *testing.T, js jetstream.JetStream) jetstream.Stream {
	stream, err := js.Stream(t.Context(), ledger)
	require.NoError(t, err)
	return stream
}

func TestRowsThatAreReplacedDuringABackupComeBackAsOfOneMoment(t *testing.T) {
	const cold, hot = 1000, 5
	from, to := serverWithStreams(t), emptyServer(t)
	filler := make([]byte, 8<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(filler)
	for i := range cold {
		_, err := from.Publish(t.Context(), fmt.Sprint(rowPrefix, "cold.", i), filler)
		require.NoError(t, err)
	}
	write := func(n int) {
		_, err := from.Publish(t.Context(), fmt.Sprint(rowPrefix, "hot.", n%hot), []byte(strconv.Itoa(n)))
		assert.NoError(t, err)
	}
	for n := range hot {
		write(n)
	}
	writing, stop := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	defer writer.Wait()
	defer stop()
	writer.Go(func() {
		for n := hot; writing.Err() == nil; n++ {
			write(n)
		}
	})
	file := backUp(t, from)
	stop()

	require.NoError(t, restore(t, to, file, 0))
	restored := ledgerOf(t, to)
	state := restored.CachedInfo().State
	require.EqualValues(t, cold+hot, state.Msgs)
	// The rows are written in turn, so at any one moment they hold the last five writes.
	for seq := state.LastSeq - hot + 1; seq <= state.LastSeq; seq++ {
		row, err := restored.GetMsg(t.Context(), seq)
		require.NoError(t, err)
		assert.Equal(t, strconv.FormatUint(seq-cold-1, 10), string(row.Data))
	}
}

func TestARowKeepsItsSequenceAndExpiresWhenItWouldHave(t *testing.T) {
	from, to := serverWithStreams(t), emptyServer(t)
	for _, row := range []struct {
		name string
		ttl  time.Duration
	}{{"long", time.Hour}, {"long", time.Hour}, {"short", 3 * time.Second}, {"deleted", time.Hour}} {
		_, err := from.Publish(t.Context(), rowPrefix+row.name, []byte(row.name), jetstream.WithMsgTTL(row.ttl))
		require.NoError(t, err)
	}
	require.NoError(t, ledgerOf(t, from).DeleteMsg(t.Context(), 4))
	require.NoError(t, restore(t, to, backUp(t, from), 0))

	before, err := ledgerOf(t, from).GetLastMsgForSubject(t.Context(), rowPrefix+"long")
	require.NoError(t, err)
	restored := ledgerOf(t, to)
	after, err := restored.GetLastMsgForSubject(t.Context(), rowPrefix+"long")
	require.NoError(t, err)
	assert.Equal(t, before, after)
	assert.EqualValues(t, 4, restored.CachedInfo().State.LastSeq)
	assert.Equal(t, ledgerOf(t, from).CachedInfo().Config, restored.CachedInfo().Config)
	assert.Eventually(t, func() bool { return ledgerOf(t, to).CachedInfo().State.Msgs == 1 }, time.Minute, 50*time.Millisecond)
}

func TestARestoreThatIsRefusedChangesNothing(t *testing.T) {
	file, to := backUp(t, serverWithStreams(t)), emptyServer(t)
	withManifest := func(text string) []byte {
		var other bytes.Buffer
		files := zip.NewWriter(&other)
		entry, err := files.Create(manifestName)
		require.NoError(t, err)
		fmt.Fprint(entry, text)
		require.NoError(t, files.Close())
		return other.Bytes()
	}
	damaged := bytes.Clone(file)
	damaged[100]++
	for message, bad := range map[string][]byte{
		"not a file from":           nil,
		"cut short":                 file[:len(file)-30],
		".snapshot is damaged":      damaged,
		"it has version 2":          withManifest(`{"format":"hookrail.backup","version":2,"streams":{}}`),
		`"ORDERS", which this`:      withManifest(`{"format":"hookrail.backup","version":1,"streams":[{"config":{"name":"ORDERS"}}]}`),
		"has no HOOKRAIL_AUDIT.sna": withManifest(`{"format":"hookrail.backup","version":1,"streams":[{"config":{"name":"HOOKRAIL_AUDIT"}}]}`),
	} {
		assert.ErrorContains(t, restore(t, to, bad, 0), message)
	}
	assert.ErrorContains(t, restore(t, to, file, 3), "nothing was changed: NATS refuses the stream HOOKRAIL_AUDIT with --replicas 3")
	_, err := Backup(t.Context(), to, new(bytes.Buffer))
	require.ErrorContains(t, err, "none of Hookrail's streams")

	_, err = to.CreateStream(t.Context(), jetstream.StreamConfig{Name: ledger})
	require.NoError(t, err)
	assert.ErrorContains(t, restore(t, to, file, 0), "nothing was changed: the stream HOOKRAIL_LEDGER exists")
	account, err := to.AccountInfo(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 1, account.Streams)
}

func TestASnapshotWaitsForTheRouteToItsSubject(t *testing.T) {
	conn, sent := emptyServer(t).Conn(), make(chan error, 1)
	go func() { sent <- sendSnapshot(t.Context(), conn, "late", bytes.NewReader([]byte("chunk"))) }()
	require.Eventually(t, func() bool { return conn.Stats().InMsgs > 0 }, time.Minute, time.Millisecond, "the answer that nobody listens")
	chunks := make(chan string, 2)
	_, err := conn.Subscribe("late", func(msg *nats.Msg) {
		chunks <- string(msg.Data)
		assert.NoError(t, msg.Respond(nil))
	})
	require.NoError(t, err)
	require.NoError(t, <-sent)
	assert.Equal(t, []string{"chunk", ""}, []string{<-chunks, <-chunks})
}

func FuzzReadBackup(f *testing.F) {
	f.Add(fmt.Appendf(nil, `{"format":%q,"version":1,"streams":[{"config":{"name":%q},"state":{}}]}`, backupFormat, ledger), uint16(0), byte(0))
	f.Fuzz(func(t *testing.T, manifest []byte, at uint16, flip byte) {
		var file bytes.Buffer
		archive := zip.NewWriter(&file)
		for _, name := range []string{manifestName, ledger + snapshotSuffix} {
			entry, err := archive.CreateHeader(&zip.FileHeader{Name: name})
			require.NoError(t, err)
			_, err = entry.Write(manifest)
			require.NoError(t, err)
		}
		require.NoError(t, archive.Close())
		file.Bytes()[int(at)%file.Len()] ^= flip
		backup, err := ReadBackup(bytes.NewReader(file.Bytes()), int64(file.Len()))
		if err != nil {
			return
		}
		for range backup.Streams {
			var snapshot bytes.Buffer
			require.NoError(t, backup.copyEntry(&snapshot, ledger+snapshotSuffix, int64(file.Len())))
			require.Equal(t, manifest, snapshot.Bytes(), "damage must be noticed")
		}
	})
}
