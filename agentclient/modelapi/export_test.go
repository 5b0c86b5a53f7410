package modelapi

import "time"

// SetPace with no chunks ahead makes a transport release after each read of a stream, however fast it comes.
func (t *Transport) SetPace(chunksAhead int, keepAlive time.Duration) {
	t.pace = pace{chunksAhead, keepAlive}
}
