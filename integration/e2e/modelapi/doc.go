// Package modelapi tests the transport and the proxy with the providers' own Go
// SDKs.
package modelapi
