package wire

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"testing"
)

func TestReadingAheadLosesNothing(t *testing.T) {
	chance := rand.NewChaCha8([32]byte{})
	sent := make([]byte, 4<<20)
	_, _ = chance.Read(sent) // it never fails
	ours, theirs := net.Pipe()
	go func() {
		defer theirs.Close()
		for rest, sizes := sent, rand.New(rand.NewPCG(1, 1)); len(rest) > 0; {
			n, _ := theirs.Write(rest[:min(len(rest), 1<<sizes.IntN(20))])
			rest = rest[n:]
		}
	}()
	if received, err := io.ReadAll(UnderTLS(ours)); err != nil || !bytes.Equal(received, sent) {
		t.Errorf("got %d bytes of %d, or others: %v", len(received), len(sent), err)
	}
}
