// Package guesttest has the tests that need a real guest. They build its kernel if the cache lacks it.
package guesttest
