package inside

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/rpc"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// container is for the first shape that has some memory.
func container(number int, memoryMiB int64) rpc.Container {
	id, err := rpc.ParseContainerID(fmt.Sprintf("container_1700000000000_0001_01_%06d", number))
	if err != nil {
		panic(err)
	}
	return rpc.Container{ID: id, Node: "node:8041", Web: "node:8042", Priority: new(book).freePriority(rpc.Resource{MemoryMiB: memoryMiB})}
}

// story plays heartbeats against a book.
type story struct {
	*testing.T
	*book
}

func newStory(t *testing.T) story {
	return story{t, newBook(rpc.Registration{Queue: "root.a"}, nil)}
}

func (s story) want(memory spec.Size, names ...string) {
	for _, name := range names {
		s.add(backend.Launch{Name: name, Pool: spec.Pool{Shape: spec.Shape{Cores: 0.5, Memory: memory}}})
	}
}

// sends checks the next request, and answers it with an error or an allocation.
func (s story) sends(want string, answer any) {
	s.Helper()
	sent := s.nextRequest()
	var words []string
	for _, ask := range sent.asks {
		words = append(words, fmt.Sprintf("ask %d x %d MiB", ask.Count, ask.Resource.MemoryMiB))
	}
	for _, id := range sent.releases {
		words = append(words, "release "+strings.TrimLeft(id.String()[len(id.String())-6:], "0"))
	}
	if got := strings.Join(words, ", "); got != want {
		s.Errorf("it sends %q, not %q", got, want)
	}
	if err, failed := answer.(error); failed {
		s.failed(sent, err)
		return
	}
	allocation, _ := answer.(rpc.Allocation)
	for r, ended := range s.answered(sent, allocation).ended {
		r.bury(ended, "")
	}
}

func (s story) lists(want ...spec.Phase) {
	s.Helper()
	var got []spec.Phase
	for _, r := range s.list() {
		got = append(got, r.Phase)
	}
	if !slices.Equal(got, want) {
		s.Errorf("the phases are %v, not %v", got, want)
	}
}

func grants(containers ...rpc.Container) rpc.Allocation { return rpc.Allocation{Granted: containers} }

func TestAGrantThatCrossesACancelIsGivenBack(t *testing.T) {
	s := newStory(t)
	s.want("1GB", "cpu-a", "cpu-b")
	s.sends("ask 2 x 954 MiB", nil)
	s.sends("", nil)
	s.cancel([]string{"cpu-a"})
	s.sends("ask 1 x 954 MiB", grants(container(2, 954), container(3, 954)))
	s.lists(spec.Ended, spec.Running)
	s.sends("ask 0 x 954 MiB, release 3", nil)
	s.sends("", nil)
}

func TestAllIsSaidAgainAfterAHeartbeatThatMayHaveBeenIgnored(t *testing.T) {
	s := newStory(t)
	s.want("1GiB", "cpu-a")
	s.sends("ask 1 x 1024 MiB", grants(container(9, 7)))
	s.want("1GiB", "cpu-b")
	s.sends("ask 2 x 1024 MiB, release 9", errors.New("the connection broke"))
	s.sends("release 9", nil)
	s.sends("ask 2 x 1024 MiB, release 9", nil)
	s.sends("", nil)
}

func TestARefusedAskFailsOnlyItsOwnReplicas(t *testing.T) {
	s := newStory(t)
	s.want("1GiB", "a-1")
	s.want("2GiB", "b-1")
	s.sends("ask 1 x 1024 MiB", &rpc.RemoteError{Class: "org.apache.hadoop.yarn.exceptions.InvalidLabelResourceRequestException", Message: "no such label"})
	s.sends("ask 1 x 2048 MiB", grants(container(2, 2048)))
	s.lists(spec.Ended, spec.Running)
}

func TestANewAttemptAdoptsTheContainersThatItKnowsAndGivesBackTheRest(t *testing.T) {
	s := newStory(t)
	s.want("1GiB", "cpu-a", "cpu-b")
	s.sends("ask 2 x 1024 MiB", grants(container(2, 1024), container(3, 1024)))
	s.book = newBook(rpc.Registration{Kept: []rpc.Container{container(3, 1024), container(4, 1024)}}, s.placements())
	s.lists(spec.Running)
	s.sends("release 4", rpc.Allocation{Ended: []rpc.Ended{{ID: container(3, 1024).ID, ExitStatus: exitVirtualMemory}}})
	if r := s.list()[0]; r.Name != "cpu-b" || r.Killed == nil || !strings.Contains(r.Killed.Error(), "vmem-check-enabled") {
		t.Errorf("the adopted replica ended as %+v", r)
	}
}
