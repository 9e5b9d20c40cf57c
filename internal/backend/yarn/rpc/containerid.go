package rpc

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/rpc/wire"
)

// A container's number holds a sequence number in its low bits and, above it,
// the epoch: how often the ResourceManager has restarted.
const sequenceBits = 40

var containerIDPattern = regexp.MustCompile(`^container_(?:e(\d+)_)?(\d+)_(\d+)_(\d+)_(\d+)$`)

// ContainerID names a container. It is comparable.
type ContainerID struct {
	clusterStart         int64
	application, attempt int32
	number               int64
}

// ParseContainerID reads the form that String gives and that YARN puts in a
// container's CONTAINER_ID.
func ParseContainerID(s string) (ContainerID, error) {
	malformed := fmt.Errorf("%q is not a YARN container id", s)
	match := containerIDPattern.FindStringSubmatch(s)
	if match == nil {
		return ContainerID{}, malformed
	}
	var parts [5]int64
	for i, bits := range []int{63 - sequenceBits, 63, 31, 31, sequenceBits} {
		part, err := strconv.ParseUint("0"+match[i+1], 10, bits)
		if err != nil {
			return ContainerID{}, malformed
		}
		parts[i] = int64(part)
	}
	return ContainerID{parts[1], int32(parts[2]), int32(parts[3]), parts[0]<<sequenceBits | parts[4]}, nil
}

// String is the id as Hadoop prints it.
func (id ContainerID) String() string {
	prefix := "container"
	if epoch := id.number >> sequenceBits; epoch > 0 {
		prefix += fmt.Sprintf("_e%02d", epoch)
	}
	return fmt.Sprintf("%s_%d_%04d_%02d_%06d", prefix, id.clusterStart, id.application, id.attempt, id.number&(1<<sequenceBits-1))
}

// Application is the id of the application that owns the container.
func (id ContainerID) Application() string {
	return fmt.Sprintf("application_%d_%04d", id.clusterStart, id.application)
}

// Attempt is the attempt, counted from 1, that was granted the container.
func (id ContainerID) Attempt() int { return int(id.attempt) }

// message is a ContainerIdProto.
func (id ContainerID) message() wire.Builder {
	application := wire.Builder{}.Int(1, int64(id.application)).Int(2, id.clusterStart)
	attempt := wire.Builder{}.Bytes(1, application).Int(2, int64(id.attempt))
	return wire.Builder{}.Bytes(2, attempt).Int(3, id.number)
}

func readContainerID(m wire.Message) ContainerID {
	attempt := m.Nested(2)
	application := attempt.Nested(1)
	return ContainerID{application.Int(2), int32(application.Int(1)), int32(attempt.Int(2)), m.Int(3)}
}
