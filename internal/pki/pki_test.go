package pki

import (
	"crypto/tls"
	"errors"
	"net"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func handshake(t *testing.T, client, server *tls.Config) error {
	t.Helper()
	listener := must(tls.Listen("tcp", "127.0.0.1:0", server))
	defer listener.Close()
	served := make(chan error)
	go func() {
		conn := must(listener.Accept())
		defer conn.Close()
		served <- conn.(*tls.Conn).Handshake()
	}()
	conn := tls.Client(must(net.Dial("tcp", listener.Addr().String())), client)
	defer conn.Close()
	return errors.Join(conn.Handshake(), <-served)
}

func TestWhoMayConnect(t *testing.T) {
	now := time.Now()
	ours, theirs := must(NewAuthority("a", 1, now.Add(-48*time.Hour))), must(NewAuthority("a", 2, now))
	identity := func(ca *Authority, role Role, age time.Duration) *Identity {
		bundle := must(ca.Issue(role, "x", now.Add(-age), time.Hour))
		bundle.CA = ours.Certificate
		return must(NewIdentity(bundle))
	}
	head := identity(ours, Head, 0)
	anonymous := head.Dialer(Head)
	anonymous.GetClientCertificate = nil

	for name, tc := range map[string]struct {
		client, server *tls.Config
		admitted       bool
	}{
		"a client":                           {identity(ours, Client, 0).Dialer(Head), head.HeadListener(), true},
		"a viewer":                           {identity(ours, Viewer, 0).Dialer(Head), head.HeadListener(), true},
		"a viewer, elsewhere":                {identity(ours, Viewer, 0).Dialer(Head), head.Listener(), false},
		"no certificate":                     {anonymous, head.HeadListener(), false},
		"no certificate at a nanny":          {anonymous, head.Listener(), false},
		"another CA's client":                {identity(theirs, Client, 0).Dialer(Head), head.HeadListener(), false},
		"another CA's replica":               {identity(theirs, Replica, 0).Dialer(Head), head.HeadListener(), false},
		"an expired client":                  {identity(ours, Client, 2*time.Hour).Dialer(Head), head.HeadListener(), false},
		"an expired replica, to renew":       {identity(ours, Replica, 2*time.Hour).Dialer(Head), head.HeadListener(), true},
		"an expired replica, elsewhere":      {identity(ours, Replica, 2*time.Hour).Dialer(Head), head.Listener(), false},
		"a scheduler that poses as the head": {identity(ours, Client, 0).Dialer(Head), identity(ours, Scheduler, 0).Listener(), false},
	} {
		if err := handshake(t, tc.client, tc.server); (err == nil) != tc.admitted {
			t.Errorf("%s: admitted should be %v, got error %v", name, tc.admitted, err)
		}
	}
}
