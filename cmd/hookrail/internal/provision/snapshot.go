package provision

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookrail/hookrail/bus/unstable/streams"
)

// The client library has no calls for JetStream's snapshot and restore API.

const (
	chunkBytes = 128 << 10
	// The server gives a restore up after this long with no chunk.
	restoreIdleLimit = 5 * time.Second
)

type apiReply struct {
	Error          *jetstream.APIError `json:"error"`
	DeliverSubject string              `json:"deliver_subject"`
}

// request turns a refusal into an error. The reply to a chunk is empty.
func request(ctx context.Context, conn *nats.Conn, subject string, body []byte) (reply apiReply, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	msg, err := conn.RequestWithContext(ctx, subject, body)
	if err == nil && len(msg.Data) > 0 {
		err = json.Unmarshal(msg.Data, &reply)
	}
	if reply.Error != nil {
		return reply, reply.Error
	}
	return reply, err
}

// receiveSnapshot has the server copy a stream and its consumers.
func receiveSnapshot(ctx context.Context, js jetstream.JetStream, name string, out io.Writer) error {
	conn := js.Conn()
	chunks, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return err
	}
	defer func() { _ = chunks.Unsubscribe() }()
	reconnects := conn.Stats().Reconnects
	body, err := json.Marshal(struct {
		DeliverSubject string `json:"deliver_subject"`
		ChunkSize      int    `json:"chunk_size"`
	}{chunks.Subject, chunkBytes})
	if err == nil {
		_, err = request(ctx, conn, streams.APIPrefix(js)+"STREAM.SNAPSHOT."+name, body)
	}
	for number := 1; err == nil; number++ {
		waiting, cancel := context.WithTimeout(ctx, requestTimeout)
		var chunk *nats.Msg
		chunk, err = chunks.NextMsgWithContext(waiting)
		cancel()
		switch {
		case err != nil:
		// A chunk that is lost is not sent again. Each but the last has its number at the end of its reply subject.
		case conn.Stats().Reconnects != reconnects, chunk.Reply != "" && !strings.HasSuffix(chunk.Reply, "."+strconv.Itoa(number)):
			err = errors.New("a connection broke, and a part was lost")
		case len(chunk.Data) > 0:
			if _, err = out.Write(chunk.Data); err == nil && chunk.Reply != "" {
				err = chunk.Respond(nil)
			}
		case chunk.Header.Get("Status") == "" || chunk.Header.Get("Status") == "204":
			return nil
		default:
			err = fmt.Errorf("the server gave up: %s", chunk.Header.Get("Description"))
		}
	}
	return err
}

// sendSnapshot fills the stream whose restore the server has accepted at subject.
func sendSnapshot(ctx context.Context, conn *nats.Conn, subject string, snapshot io.Reader) error {
	chunk := make([]byte, min(chunkBytes, conn.MaxPayload()))
	for {
		n, err := snapshot.Read(chunk)
		if n == 0 && !errors.Is(err, io.EOF) {
			return cmp.Or(err, io.ErrNoProgress)
		}
		// An empty chunk is the end, and is answered once the stream is whole.
		if err := sendChunk(ctx, conn, subject, chunk[:n]); err != nil || n == 0 {
			return err
		}
	}
}

// sendChunk waits for a listener: in a cluster, the answer that names the subject can arrive before the route to it.
func sendChunk(ctx context.Context, conn *nats.Conn, subject string, chunk []byte) error {
	for deadline := time.Now().Add(restoreIdleLimit); ; time.Sleep(streams.RetryPause / 5) {
		if _, err := request(ctx, conn, subject, chunk); !errors.Is(err, nats.ErrNoResponders) || time.Now().After(deadline) {
			return err
		}
	}
}
