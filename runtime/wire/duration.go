package wire

import (
	"cmp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/tinylib/msgp/msgp"
)

// Duration takes seconds as Python gives them, which may be negative or infinite.
func Duration(seconds float64) time.Duration {
	const century = 100 * 365 * 24 * 3600
	return time.Duration(max(0, min(seconds, century)) * float64(time.Second))
}

// Duration is that of a number of seconds.
func (v Value) Duration() time.Duration { return Duration(v.Float()) }

var units = []struct {
	short, long string
	seconds     float64
}{
	{"ns", "nanosecond", 1e-9}, {"us", "microsecond", 1e-6}, {"ms", "millisecond", 1e-3}, {"s", "second", 1},
	{"m", "minute", 60}, {"h", "hour", 3600}, {"d", "day", 24 * 3600}, {"w", "week", 7 * 24 * 3600},
}

// Seconds reads a number, or a text such as "100 ms", as dask.utils.parse_timedelta does.
func (v Value) Seconds() (float64, error) {
	if v.Type() != msgp.StrType {
		return v.Float(), nil
	}
	text := strings.ReplaceAll(v.Text(), " ", "")
	number := strings.TrimRightFunc(text, unicode.IsLetter)
	count, err := strconv.ParseFloat(cmp.Or(number, "1"), 64)
	if err != nil {
		return 0, Raise("ValueError", "could not convert string to float: '%s'", number)
	}
	suffix := cmp.Or(text[len(number):], "s")
	for _, unit := range units {
		if lower := strings.ToLower(suffix); lower == unit.short || strings.TrimSuffix(lower, "s") == unit.long {
			return count * unit.seconds, nil
		}
	}
	return 0, Raise("KeyError", "Invalid time unit: %s", suffix)
}
