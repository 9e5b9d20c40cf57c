package spec

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Size is an amount of memory, in the user's own spelling.
type Size string

const maxSize = 1 << 60

var sizePattern = regexp.MustCompile(`^((?:\d+\.?\d*|\.\d+)(?:e\d+)?)\s*(?:([kmgtp])(i?))?(b?)$`)

// Parse reads a size as Dask does: 4G and 4GB are decimal, 4Gi and 4GiB binary.
func (s Size) Parse() (int64, error) {
	m := sizePattern.FindStringSubmatch(strings.ToLower(strings.TrimSpace(string(s))))
	if m == nil {
		return 0, fmt.Errorf(`%q is not a size; write a number and a unit, such as "4GB" or "1.5GiB"`, string(s))
	}
	number, prefix, binary, suffix := m[1], m[2], m[3] != "", m[4]
	if prefix == "" && suffix == "" {
		return 0, fmt.Errorf(`%q has no unit; write "%[2]sGiB", "%[2]sMiB" or "%[2]sB"`, string(s), number)
	}
	bytes, err := strconv.ParseFloat(number, 64)
	if prefix != "" {
		base := 1000.0
		if binary {
			base = 1024
		}
		bytes *= math.Pow(base, float64(strings.Index("kmgtp", prefix)+1))
	}
	if err != nil || bytes > maxSize {
		return 0, fmt.Errorf("%q is too large; the limit is 1024PiB", string(s))
	}
	return int64(math.Round(bytes)), nil
}

// Bytes is the value of a size that passed validation.
func (s Size) Bytes() int64 {
	bytes, _ := s.Parse()
	return bytes
}

// respelled is the same for all spellings of one size.
func (s Size) respelled() Size { return Size(fmt.Sprint(s.Bytes(), "B")) }

// FormatBytes prints a size for people, in binary units.
func FormatBytes(bytes int64) string {
	value, unit := float64(bytes), "B"
	for _, next := range []string{"KiB", "MiB", "GiB", "TiB", "PiB"} {
		if value < 1024 {
			break
		}
		value, unit = value/1024, next
	}
	return strconv.FormatFloat(math.Round(value*10)/10, 'f', -1, 64) + " " + unit
}
