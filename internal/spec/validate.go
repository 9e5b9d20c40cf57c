package spec

import (
	"fmt"
	"regexp"
	"time"
)

// MaxReplicas is the largest size of one pool.
const MaxReplicas = 10_000

const maxNameLength = 40

var namePattern = regexp.MustCompile(`^[a-z]([a-z0-9-]*[a-z0-9])?$`)

// CheckName accepts the names that every backend can hold as they are.
func CheckName(name string) error {
	if len(name) > maxNameLength || !namePattern.MatchString(name) {
		return fmt.Errorf("%q is not a valid name; use up to %d lower-case letters, digits and hyphens, "+
			"starting with a letter and not ending with a hyphen", name, maxNameLength)
	}
	return nil
}

// Fault is one thing wrong with a spec, and how to mend it.
type Fault struct {
	Attribute string
	// Related lists the other attributes that the verdict rests on. While any
	// of them is unknown to Terraform, the fault is not yet certain.
	Related []string
	Message string
}

func (f Fault) Error() string { return f.Attribute + ": " + f.Message }

type faults []Fault

// check records err against an attribute, and reports whether there was none.
func (f *faults) check(attribute string, err error) bool {
	if err != nil {
		*f = append(*f, Fault{Attribute: attribute, Message: err.Error()})
	}
	return err == nil
}

func (f *faults) conflict(attribute string, related []string, format string, args ...any) {
	*f = append(*f, Fault{attribute, related, fmt.Sprintf(format, args...)})
}

func checkRange[T int | float64](value, least, most T) error {
	if value < least || value > most {
		return fmt.Errorf("%v is out of range; use a number from %v to %v", value, least, most)
	}
	return nil
}

func checkDuration(d Duration, least time.Duration) error {
	value, err := d.Parse()
	if err == nil && value < least {
		return fmt.Errorf("%q is too short; use at least %s", string(d), least)
	}
	return err
}
