package rpc

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/rpc/wire"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// recorded is an answer from a ResourceManager of Hadoop 3.4.2.
func recorded(name string) []byte { return must(os.ReadFile("testdata/" + name + ".pb")) }

func TestContainerID(t *testing.T) {
	for _, c := range []struct {
		id, application string
		attempt         int
	}{
		{"container_1700000000000_0001_01_000002", "application_1700000000000_0001", 1},
		{"container_e01_1700000000000_0001_02_000002", "application_1700000000000_0001", 2},
		{"container_e123_1700000000000_12345_101_1234567", "application_1700000000000_12345", 101},
	} {
		id := must(ParseContainerID(c.id))
		if id.String() != c.id || id.Application() != c.application || id.Attempt() != c.attempt {
			t.Errorf("%s read as %s of %s, attempt %d", c.id, id, id.Application(), id.Attempt())
		}
		if got := readContainerID(wire.Read(id.message())); got != id {
			t.Errorf("%s came back as %s", id, got)
		}
	}
	for _, s := range []string{"", "application_1_1", "container_1_1_1", "container_e_1_1_1_1", "container_1_1_1_-1",
		"container_1_2147483648_1_1", "container_1_1_1_1099511627776", "container_e8388608_1_1_1_1"} {
		if id, err := ParseContainerID(s); err == nil {
			t.Errorf("%q read as %s", s, id)
		}
	}
}

func TestRecordedRegistration(t *testing.T) {
	r := readRegistration(wire.Read(recorded("registration")))
	if r.Queue != "root.default" || len(r.Kept) != 2 ||
		r.Kept[0].ID.String() != "container_1798913670874_0001_01_000004" {
		t.Errorf("read %+v", r)
	}
}

func TestRecordedGrant(t *testing.T) {
	a := readAllocation(wire.Read(recorded("granted")))
	want := Container{
		ID:   must(ParseContainerID("container_1798914022238_0002_01_000002")),
		Node: "master1:8041", Web: "master1:8042", Resource: Resource{256, 1, 1}, Priority: 2, token: a.Granted[0].token,
	}
	if !slices.Equal(a.Granted, []Container{want}) || a.Headroom != (Resource{1792, 7, 0}) || a.Nodes != 1 {
		t.Errorf("read %+v", a)
	}
	for _, verb := range []string{"%v", "%#v", "%s"} {
		if printed := fmt.Sprintf(verb, want); strings.Contains(printed, "ContainerToken") {
			t.Errorf("%s prints the token: %s", verb, printed)
		}
	}
}

func TestRecordedEndings(t *testing.T) {
	ended := readAllocation(wire.Read(recorded("ended"))).Ended
	if len(ended) != 2 || ended[0].ExitStatus != -100 || ended[1].ExitStatus != -105 ||
		ended[0].Diagnostics != "Container released by application" {
		t.Errorf("read %+v", ended)
	}
	if got := readEnded(wire.Read(nil)).ExitStatus; got != unknownExitStatus {
		t.Errorf("no status read as %d", got)
	}
}

func TestRecordedPreemption(t *testing.T) {
	got := fmt.Sprint(readAllocation(wire.Read(recorded("preempting"))).Preempting)
	if got != "[container_1798914022238_0002_01_000003 container_1798914022238_0002_01_000002]" {
		t.Errorf("read %s", got)
	}
}

func TestAsk(t *testing.T) {
	plain := wire.Read(Ask{Resource: Resource{256, 1, 0}}.message())
	if plain.Has(6) || plain.Nested(3).Has(3) || !plain.Has(4) {
		t.Error("a plain ask should have a count of 0, and no label or GPUs")
	}
	special := wire.Read(Ask{Resource: Resource{256, 1, 2}, NodeLabel: "big"}.message())
	if special.Text(6) != "big" || readResource(special.Nested(3)).GPUs != 2 {
		t.Error("an ask lost its label or its GPUs")
	}
}

func TestFileURL(t *testing.T) {
	for url, want := range map[string]string{
		"hdfs://host:8020/a%20b": "hdfs host 8020 /a b",
		"hdfs://service/a":       "hdfs service -1 /a",
	} {
		m := wire.Read(must(File{URL: url}.message())).Nested(1)
		if got := fmt.Sprint(m.Text(1), " ", m.Text(2), " ", m.Int(3), " ", m.Text(4)); got != want {
			t.Errorf("%s sent as %s", url, got)
		}
	}
	for _, url := range []string{"", "/a", "hdfs://host", "hdfs://host:port/a"} {
		if _, err := (File{URL: url}).message(); err == nil {
			t.Errorf("accepted %q", url)
		}
	}
}

func TestBadAnswers(t *testing.T) {
	whole := frame(answerHeader(7), recorded("granted"))
	must(readAnswer(bytes.NewReader(whole), 7))
	bad := [][]byte{
		[]byte("HTTP/1.1 400 Bad Request"),
		[]byte("\xff\xff\xff\xff"),
		[]byte("\x00\x00\x00\x05\xff\xff\xff\xff\x7f"),
		frame(answerHeader(7)),
		frame(answerHeader(8), nil),
	}
	for n := range whole {
		bad = append(bad, whole[:n])
	}
	for _, b := range bad {
		if _, err := readAnswer(bytes.NewReader(b), 7); err == nil {
			t.Errorf("accepted %q", b)
		}
	}
}

func FuzzAnswers(f *testing.F) {
	for _, name := range []string{"registration", "granted", "ended", "preempting"} {
		f.Add(recorded(name))
	}
	f.Fuzz(func(_ *testing.T, b []byte) {
		readRegistration(wire.Read(b))
		readAllocation(wire.Read(b))
	})
}

func TestRemoteErrorIsOneLine(t *testing.T) {
	err := &RemoteError{"org.apache.Outer$Inner", "org.apache.Outer$Inner: no\n  room\n\tat org.apache.Outer.run(Outer.java:1)\n"}
	if got := err.Error(); got != "Inner: no room" {
		t.Errorf("got %q", got)
	}
}
