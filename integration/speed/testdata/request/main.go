// Command request is the least that a hook could be: it connects, sends its input in one request, and prints the reply.
package main

import (
	"io"
	"log"
	"os"
	"time"

	"github.com/nats-io/nats.go"
)

func main() {
	event, err := io.ReadAll(os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	conn, err := nats.Connect(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	reply, err := conn.Request(os.Args[2], event, time.Minute)
	if err != nil {
		log.Fatal(err)
	}
	os.Stdout.Write(reply.Data)
}
