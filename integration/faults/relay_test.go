//go:build e2e

package faults

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// relay passes TCP connections on to one address, and can break them in the ways that a network does.
type relay struct {
	net.Listener
	open    sync.Map
	refuses atomic.Bool
	// flow holds all bytes back while it is locked.
	flow sync.RWMutex
}

func startRelay(t *testing.T, target string) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	r := &relay{Listener: listener}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go r.pass(client, target)
		}
	}()
	t.Cleanup(func() { _ = listener.Close(); r.cut() })
	return r
}

func (r *relay) pass(client net.Conn, target string) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	hangUp := func() { _, _ = client.Close(), server.Close() }
	defer hangUp()
	r.open.Store(client, hangUp)
	defer r.open.Delete(client)
	if !r.refuses.Load() {
		go func() { r.copy(server, client); hangUp() }()
		r.copy(client, server)
	}
}

func (r *relay) copy(to, from net.Conn) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		r.flow.RLock()
		arrived := buffer[:n]
		r.flow.RUnlock()
		if _, writeErr := to.Write(arrived); err != nil || writeErr != nil {
			return
		}
	}
}

// cut closes the open connections, and returns how many there were.
func (r *relay) cut() (count int) {
	for _, hangUp := range r.open.Range {
		hangUp.(func())()
		count++
	}
	return count
}
