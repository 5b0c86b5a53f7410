// Package compat holds Hookrail to what earlier releases sent and stored.
//
// Each folder of testdata was written once by a release, and is never edited or made again.
// A release with new formats adds a folder. The keys in it protect nothing, and times of expiry
// in stored state lie in 2099, so that it is still in force when a test reads it.
package compat
