package head

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/hashicorp/go-hclog"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/control"
)

// memory is the one record that a head writes, for the heads after it.
type memory struct {
	Format     int           `json:"format"`
	Port       int           `json:"scheduler_port"`
	Pools      control.Saved `json:"pools"`
	Generation string        `json:"generation"`

	// record is how it stands in the store.
	record backend.Record
}

// loadMemory starts afresh from a damaged record: the specs hold all that a user declared.
func loadMemory(record backend.Record, logger hclog.Logger) memory {
	var m memory
	if record.Version != "" {
		if err := json.Unmarshal(record.Data, &m); err != nil {
			logger.Warn("the record of sizes and backoff is damaged, and starts afresh", "error", err)
			m = memory{}
		}
	}
	m.Format, m.record = spec.Format, record
	return m
}

func (m *memory) save(ctx context.Context, store backend.Store, pools control.Saved, generation string) error {
	m.Pools, m.Generation = pools, generation
	data, err := json.Marshal(m)
	if err != nil || bytes.Equal(data, m.record.Data) {
		return err
	}
	version, err := store.Put(ctx, backend.HeadKey, data, m.record.Version)
	if err == nil {
		m.record = backend.Record{Data: data, Version: version}
	}
	return err
}
