// Package speed measures each of Hookrail's paths beside a peer.
// It has no API; docs/performance.md gives the commands and the method.
package speed
