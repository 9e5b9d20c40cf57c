package spec

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// PortRange is a range of TCP ports, in the user's own spelling.
type PortRange string

// Ports are those from First to Last. The zero value stands for any free port.
type Ports struct{ First, Last int }

var portRangePattern = regexp.MustCompile(`^(\d{1,5})\s*[-:]\s*(\d{1,5})$`)

// Parse reads "9000-9100", and Dask's "9000:9100".
func (r PortRange) Parse() (Ports, error) {
	text := strings.TrimSpace(string(r))
	if text == "" {
		return Ports{}, nil
	}
	var ports Ports
	if m := portRangePattern.FindStringSubmatch(text); m != nil {
		ports.First, _ = strconv.Atoi(m[1])
		ports.Last, _ = strconv.Atoi(m[2])
	}
	if ports.First < 1024 || ports.Last < ports.First || ports.Last > 65535 {
		return Ports{}, fmt.Errorf(`%q is not a range of ports; write it like "9000-9100", within 1024 and 65535`, string(r))
	}
	return ports, nil
}

func (r PortRange) checkForHead() error {
	ports, err := r.Parse()
	if ports.First != 0 && ports.Last == ports.First {
		return errors.New("a head listens on 2 ports; widen the range")
	}
	return err
}

// Value is a range that passed validation.
func (r PortRange) Value() Ports {
	ports, _ := r.Parse()
	return ports
}

// respelled is the same for all spellings of one range.
func (r PortRange) respelled() PortRange {
	if ports := r.Value(); ports != (Ports{}) {
		return PortRange(fmt.Sprintf("%d-%d", ports.First, ports.Last))
	}
	return r
}
