//go:build unix

package scheduler

import (
	"cmp"
	"strconv"
	"strings"
	"unicode"

	"github.com/tinylib/msgp/msgp"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

var secondsPerUnit = map[string]float64{
	"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400,
	"nanosecond": 1e-9, "microsecond": 1e-6, "millisecond": 1e-3, "second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 7 * 86400,
}

// timedelta reads seconds, or a length of time as Dask writes it, such as "100 ms".
func timedelta(value wire.Value) (seconds float64, err error) {
	if value.Type() != msgp.StrType {
		return value.Float(), nil
	}
	text := strings.ToLower(strings.ReplaceAll(value.Text(), " ", ""))
	number := strings.TrimRightFunc(text, unicode.IsLetter)
	unit := text[len(number):]
	if len(unit) > len("ms") {
		unit = strings.TrimSuffix(unit, "s")
	}
	amount, err := strconv.ParseFloat(cmp.Or(number, "1"), 64)
	if err != nil || secondsPerUnit[unit] == 0 {
		return 0, wire.Raise("ValueError", "%s is not a length of time", value)
	}
	return amount * secondsPerUnit[unit], nil
}
