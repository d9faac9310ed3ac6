package access_test

import (
	"strings"
	"testing"

	"github.com/fsrace/fsrace/storage/access"
	"github.com/fsrace/fsrace/storage/internal/storagetest"
)

func TestCredentialsAreOneLine(t *testing.T) {
	for text, want := range map[string]access.Credentials{
		"token\n":                            {Secret: "token"},
		"user:pass:word":                     {User: "user", Secret: "pass:word"},
		"\ufeff# a comment\r\n\r\n u:p \r\n": {User: "u", Secret: "p"},
	} {
		if got, err := access.ReadCredentials(write(t, text)); err != nil || got != want {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
	for text, phrase := range map[string]string{"": "0 lines", "a\nb\n": "2 lines", "user:": "empty password"} {
		_, err := access.ReadCredentials(write(t, text))
		expectError(t, err, access.ErrBad.Error(), phrase)
	}
}

func TestAURLGetsItsScheme(t *testing.T) {
	endpoint, err := access.Service{URL: "a:1, tls://b:2"}.Resolve("nats", "nats", "tls")
	if err != nil || endpoint.String() != "nats://a:1,tls://b:2" {
		t.Errorf("got %v, %v", endpoint, err)
	}
}

func TestBadSettingsAreRefusedAndNoSecretIsRepeated(t *testing.T) {
	for phrase, service := range map[string]access.Service{
		"process list":         {URL: "nats://user:hunter2@host"},
		"or a query":           {URL: "host?password=hunter2"},
		"a URL such as":        {URL: "ftp://host"},
		"cannot be opened":     {URL: "host", Credentials: "hunter2"},
		"holds no certificate": {URL: "host", CA: write(t, "text")},
	} {
		_, err := service.Resolve("nats", "nats", "tls")
		expectError(t, err, access.ErrBad.Error(), phrase)
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the secret is in %q", err)
		}
	}
}

func TestOnlyThisMachineIsLoopback(t *testing.T) {
	for host, want := range map[string]bool{
		"LocalHost:80": true, "127.0.0.2": true, "[::1]:80": true, "[::1]": true,
		":80": false, "0.0.0.0:80": false, "localhost.example": false,
	} {
		if access.IsLoopback(host) != want {
			t.Errorf("%s is loopback: %v", host, !want)
		}
	}
}

func TestAnAddressInUseOrHalfACertificateIsRefused(t *testing.T) {
	listener, config, err := access.Listen{Address: "127.0.0.1:0"}.Open()
	check(t, err)
	defer listener.Close()
	if config != nil {
		t.Error("it has TLS without a certificate")
	}
	_, _, err = access.Listen{Address: listener.Addr().String()}.Open()
	expectError(t, err, access.ErrBad.Error(), "that is free")
	cert, _ := storagetest.Certificate(t)
	_, _, err = access.Listen{Address: "127.0.0.1:0", Cert: cert}.Open()
	expectError(t, err, access.ErrBad.Error(), "--tls-key")
}
