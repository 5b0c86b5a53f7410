// Package console tests the web console from the built binary and, under the e2e tag, in Chromium.
package console
