package bus

import (
	"runtime"
	"sync"
	"weak"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// domains holds the JetStreamDomain of each connection that has one, as a nats.Conn has no place for it.
var domains sync.Map

func setDomain(conn *nats.Conn, domain string) {
	key := weak.Make(conn)
	domains.Store(key, domain)
	runtime.AddCleanup(conn, func(key weak.Pointer[nats.Conn]) { domains.Delete(key) }, key)
}

// JetStream returns a connection's JetStream, in the domain that its Connection named. It sends nothing.
func JetStream(conn *nats.Conn) (jetstream.JetStream, error) {
	if domain, found := domains.Load(weak.Make(conn)); found {
		return jetstream.NewWithDomain(conn, domain.(string))
	}
	return jetstream.New(conn)
}
