package yarn

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/hadoop"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/staging"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/wait"
)

const (
	// A NodeManager gives the end of a log, but nothing from an offset. A follower asks for newLogBytes, and for more if that is too little.
	maxLogBytes    = 32 << 20
	newLogBytes    = 16 << 10
	followInterval = time.Second
)

type containerLog struct {
	container hadoop.Container
	prefix    string
}

func (s *site) selectLogs(ctx context.Context, id spec.ID, replica string) (logs []containerLog, err error) {
	if id.Kind != spec.KindCluster || replica != "" {
		placements, err := staging.Placed.Read(ctx, s.dir(id.Cluster))
		for _, p := range placements {
			if p.Replica == replica {
				logs = append(logs, containerLog{container: p.Container})
			} else if replica == "" && p.Pool == id.Pool {
				logs = append(logs, containerLog{p.Container, p.Replica + " | "})
			}
		}
		return logs, err
	}
	app, err := s.application(ctx, s.tag(id.Cluster))
	if app.ID == "" {
		return nil, err
	}
	masters, err := s.yarn.Masters(ctx, app.ID)
	for _, master := range masters {
		logs = append(logs, containerLog{container: master})
	}
	return logs, err
}

// Logs copies all that can be read, also when some nodes do not answer.
func (s *site) Logs(ctx context.Context, id spec.ID, query backend.LogQuery, w io.Writer) error {
	offsets := map[containerLog]int64{}
	for {
		logs, err := s.selectLogs(ctx, id, query.Replica)
		if err != nil && ctx.Err() == nil {
			return err
		}
		var failures error
		for _, log := range logs {
			text, end, err := s.readLog(ctx, log.container, offsets[log])
			if err != nil {
				failures = errors.Join(failures, hadoop.IgnoreAbsent(err))
				continue
			}
			offsets[log] = end
			lines := slices.Collect(bytes.Lines(text))
			if query.Tail > 0 {
				lines = lines[max(0, len(lines)-query.Tail):]
			}
			for _, line := range lines {
				if _, err := fmt.Fprintf(w, "%s%s", log.prefix, line); err != nil {
					return err
				}
			}
		}
		switch {
		case !query.Follow && len(offsets) == 0 && failures == nil:
			return fmt.Errorf("%s has no such log: %w", id.Describe(), backend.ErrNotFound)
		case !query.Follow:
			return failures
		case !wait.For(ctx, followInterval):
			return nil
		}
		query.Tail = 0
	}
}

// readLog returns the whole lines from an offset on, and the offset after them.
func (s *site) readLog(ctx context.Context, c hadoop.Container, from int64) (text []byte, end int64, err error) {
	var length int64
	if from > 0 {
		text, length, err = s.yarn.Log(ctx, c, newLogBytes)
	}
	if err == nil && length < from {
		from = 0 // the log has been trimmed
	}
	if from == 0 || err == nil && length-from > int64(len(text)) {
		text, length, err = s.yarn.Log(ctx, c, maxLogBytes)
	}
	start := length - int64(len(text))
	whole := text[:bytes.LastIndexByte(text, '\n')+1]
	return whole[min(max(0, from-start), int64(len(whole))):], max(from, start+int64(len(whole))), err
}
