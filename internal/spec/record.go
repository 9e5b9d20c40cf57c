package spec

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// Format is the version of the stored form of a spec.
const Format = 1

// MaxRecordBytes is the most that a stored spec may hold.
const MaxRecordBytes = 1 << 20

// ErrNewerFormat marks a spec that only a later release may read or replace.
var ErrNewerFormat = errors.New("it was written by a newer release")

// Meta is what every stored spec holds beside the user's settings.
type Meta struct {
	Format int `json:"format"`
	// AppliedAt makes each apply a new record, which ends any backoff.
	AppliedAt time.Time `json:"applied_at,omitzero"`
	// CreateBeat keeps changing until the record's create finishes. Only a
	// record whose beat has stopped may be adopted by another create.
	CreateBeat time.Time `json:"create_beat,omitzero"`
	// Deleting asks the head to drain a pool ahead of its removal.
	Deleting bool `json:"deleting,omitempty"`
}

// Metadata gives generic code the Meta of any spec.
func (m *Meta) Metadata() *Meta { return m }

// BeatWatch times a CreateBeat on the watcher's own clock, which may be far from the writer's.
type BeatWatch struct{ beat, seen time.Time }

// Lapsed reports whether a beat is set, and has stayed the same for longer than patience.
func (w *BeatWatch) Lapsed(beat, now time.Time, patience time.Duration) bool {
	if !beat.Equal(w.beat) {
		w.beat, w.seen = beat, now
	}
	return !beat.IsZero() && now.Sub(w.seen) > patience
}

// Spec is a Cluster, Pool or Autoscaler.
type Spec interface {
	Metadata() *Meta
	Validate() []Fault
}

// Encode returns the stored form of a valid spec.
func Encode(s Spec) ([]byte, error) {
	if faults := s.Validate(); len(faults) > 0 {
		return nil, faults[0]
	}
	s.Metadata().Format = Format
	data, err := json.MarshalIndent(s, "", "  ")
	if len(data) >= MaxRecordBytes {
		return nil, fmt.Errorf("the spec takes %s and the limit is %s; move large values out of env and config",
			FormatBytes(int64(len(data))), FormatBytes(MaxRecordBytes))
	}
	return append(data, '\n'), err
}

// Decode reads a stored spec, and refuses any that it cannot follow in full.
func Decode(data []byte, into Spec) error {
	if len(data) > MaxRecordBytes {
		return fmt.Errorf("it is larger than the limit of %s", FormatBytes(MaxRecordBytes))
	}
	var header struct {
		Format int `json:"format"`
	}
	if err := json.Unmarshal(data, &header); err != nil {
		return fmt.Errorf("it is not a JSON spec: %w", err)
	}
	if header.Format > Format {
		return fmt.Errorf("%w, in format %d; this one knows format %d", ErrNewerFormat, header.Format, Format)
	}
	if header.Format < 1 {
		return errors.New(`it has no "format"`)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	if faults := into.Validate(); len(faults) > 0 {
		return faults[0]
	}
	return nil
}

// Digest is a short, stable hash of plain data.
func Digest(values ...any) string {
	data, err := json.Marshal(values)
	if err != nil {
		panic(fmt.Sprintf("spec.Digest takes only plain data: %v", err))
	}
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}
