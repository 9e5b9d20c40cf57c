package coordination

import (
	"cmp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/tinylib/msgp/msgp"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// deadline is zero if the call has no timeout.
func (c Call) deadline() time.Time {
	if timeout := c.Get("timeout"); !timeout.IsNil() {
		return time.Now().Add(duration(timeout.Float()))
	}
	return time.Time{}
}

// spelledDeadline also takes a timeout such as "30 s", which only Variable.set sends.
func (c Call) spelledDeadline() (time.Time, error) {
	timeout := c.Get("timeout")
	if timeout.Type() != msgp.StrType {
		return c.deadline(), nil
	}
	seconds, err := parseSeconds(timeout.Text())
	return time.Now().Add(duration(seconds)), err
}

func duration(seconds float64) time.Duration {
	const century = 100 * 365 * 24 * 3600
	return time.Duration(max(0, min(seconds, century)) * float64(time.Second))
}

var units = []struct {
	short, long string
	seconds     float64
}{
	{"ns", "nanosecond", 1e-9}, {"us", "microsecond", 1e-6}, {"ms", "millisecond", 1e-3}, {"s", "second", 1},
	{"m", "minute", 60}, {"h", "hour", 3600}, {"d", "day", 24 * 3600}, {"w", "week", 7 * 24 * 3600},
}

// parseSeconds reads what dask.utils.parse_timedelta does.
func parseSeconds(text string) (float64, error) {
	text = strings.ReplaceAll(text, " ", "")
	number := strings.TrimRightFunc(text, unicode.IsLetter)
	count, err := strconv.ParseFloat(cmp.Or(number, "1"), 64)
	if err != nil {
		return 0, wire.Raise("ValueError", "could not convert string to float: '%s'", number)
	}
	suffix := cmp.Or(text[len(number):], "s")
	for _, unit := range units {
		if lower := strings.ToLower(suffix); lower == unit.short || strings.TrimSuffix(lower, "s") == unit.long {
			return count * unit.seconds, nil
		}
	}
	return 0, wire.Raise("KeyError", "Invalid time unit: %s", suffix)
}
