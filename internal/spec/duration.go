package spec

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Duration is a length of time, in the user's own spelling.
type Duration string

const (
	day         = 24 * time.Hour
	maxDuration = 3650 * day
)

var (
	clockPattern = regexp.MustCompile(`^(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)$`)
	termPattern  = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)\s*([a-z]+)\s*`)
	barePattern  = regexp.MustCompile(`^\d+\.?\d*$`)
	shortClock   = regexp.MustCompile(`^(\d+):(\d\d)$`)

	durationUnits = map[string]time.Duration{
		"ms": time.Millisecond, "millisecond": time.Millisecond, "milliseconds": time.Millisecond,
		"s": time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
		"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hrs": time.Hour, "hour": time.Hour, "hours": time.Hour,
		"d": day, "day": day, "days": day,
		"w": 7 * day, "week": 7 * day, "weeks": 7 * day,
	}
)

// Parse reads "90m", "1h 30m", "2 minutes", "01:30:00" and "1-00:00:00".
func (d Duration) Parse() (time.Duration, error) {
	text := strings.ToLower(strings.TrimSpace(string(d)))
	if barePattern.MatchString(text) {
		return 0, fmt.Errorf(`%q has no unit; write "%[2]ss", "%[2]sm" or "%[2]sh"`, string(d), text)
	}
	if m := shortClock.FindStringSubmatch(text); m != nil {
		return 0, fmt.Errorf(`%q could mean hours or minutes; write "%[2]sh%[3]sm" or "%[2]sm%[3]ss"`, string(d), m[1], m[2])
	}
	if m := clockPattern.FindStringSubmatch(text); m != nil {
		text = fmt.Sprintf("0%sd%sh%sm%ss", m[1], m[2], m[3], m[4])
	}
	var total float64
	for more := true; more; more = text != "" {
		m := termPattern.FindStringSubmatch(text)
		if m == nil || durationUnits[m[2]] == 0 {
			return 0, fmt.Errorf(`%q is not a duration; write it like "90s", "1h30m", "01:30:00" or "1-00:00:00"`, string(d))
		}
		count, err := strconv.ParseFloat(m[1], 64)
		total += count * float64(durationUnits[m[2]])
		if err != nil || total > float64(maxDuration) {
			return 0, fmt.Errorf("%q is too long; the limit is 3650 days", string(d))
		}
		text = text[len(m[0]):]
	}
	return time.Duration(total).Round(time.Millisecond), nil
}

// respelled is the same for all spellings of one length.
func (d Duration) respelled() Duration { return Duration(d.Value().String()) }

// Value is the length of a duration that passed validation.
func (d Duration) Value() time.Duration {
	value, _ := d.Parse()
	return value
}
