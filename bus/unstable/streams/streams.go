// Package streams opens Hookrail's JetStream streams, and checks that they and their server can keep its promises.
package streams

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// minVersion has lifetimes for messages, atomic batches, consumer resets, and the security fixes to them.
var minVersion = []int{2, 14, 3}

const errCodeMaxBytesRequired jetstream.ErrorCode = 10113

// ErrSettings means that a stream has a setting under which Hookrail would lose or keep the wrong data.
var ErrSettings = errors.New("run `hookrail setup` to bring the streams up to date")

// APIPrefix starts the subjects of JetStream's API, for requests that the client library cannot make.
func APIPrefix(js jetstream.JetStream) string {
	switch options := js.Options(); {
	case options.APIPrefix != "":
		return strings.TrimSuffix(options.APIPrefix, ".") + "."
	case options.Domain != "":
		return "$JS." + options.Domain + ".API."
	}
	return jetstream.DefaultAPIPrefix
}

// Open creates a stream if it is missing. It never alters an existing one.
func Open(ctx context.Context, js jetstream.JetStream, config jetstream.StreamConfig) (jetstream.Stream, error) {
	stream, err := find(ctx, js, config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = js.CreateStream(ctx, config)
	}
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		stream, err = find(ctx, js, config.Name)
	}
	if err != nil {
		return nil, fmt.Errorf("opening the JetStream stream %s: %w", config.Name, WithAdvice(err))
	}
	return stream, nil
}

// WithAdvice adds what to run to a refusal to create a stream.
func WithAdvice(err error) error {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok && api.ErrorCode == errCodeMaxBytesRequired {
		return fmt.Errorf("%w; run `hookrail setup` with --max-bytes and --stream-max-bytes", err)
	}
	return err
}

// CheckServer comes before any stream is created, as an old server ignores the settings that it does not know.
func CheckServer(conn *nats.Conn) error {
	// It is empty while the connection is down, and Check then asks each stream.
	if version := conn.ConnectedServerVersion(); version != "" {
		return checkVersion("the NATS server", version)
	}
	return nil
}

func checkVersion(server, version string) error {
	have := make([]int, 3)
	// What follows the numbers names a pre-release. What cannot be read stays at zero.
	_, _ = fmt.Sscanf(version, "%d.%d.%d", &have[0], &have[1], &have[2])
	if slices.Compare(have, minVersion) < 0 {
		return fmt.Errorf("%s has version %s, and Hookrail needs %d.%d.%d or later; upgrade it, then run `hookrail setup`",
			server, version, minVersion[0], minVersion[1], minVersion[2])
	}
	return nil
}

// Check holds the streams that exist against the settings wanted. It needs no right but to read their information.
func Check(ctx context.Context, js jetstream.JetStream, configs ...jetstream.StreamConfig) error {
	for _, wanted := range configs {
		stream, err := find(ctx, js, wanted.Name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			continue
		}
		if err != nil {
			return fmt.Errorf("checking the stream %s: %w", wanted.Name, err)
		}
		have := stream.CachedInfo().Config
		// Behind a leaf node, or during an upgrade, that is not the server that we are connected to.
		version, told := have.Metadata["_nats.ver"]
		if !told {
			version = "2.10 or earlier"
		}
		if err := checkVersion("the server that holds "+wanted.Name, version); err != nil {
			return err
		}
		for _, change := range Upgrade(&have, wanted) {
			if change.required {
				return fmt.Errorf("the stream %s has %s %s and needs %s; %w", wanted.Name, change.Setting, change.From, change.To, ErrSettings)
			}
		}
	}
	return nil
}
