package hadoop

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/daskform/terraform-provider-dask/internal/backend"
)

// Refusal is an error that a server gave.
type Refusal struct {
	Exception string `json:"exception"`
	Message   string `json:"message"`
	server    string
	status    int
}

func (r *Refusal) Error() string {
	message, _, _ := strings.Cut(strings.TrimSpace(r.Message), "\n\tat ")
	return fmt.Sprintf("%s answered %s: %s", r.server, cmp.Or(r.Exception, http.StatusText(r.status)), message)
}

// Is goes by Hadoop's own words, since any web server may answer 404.
func (r *Refusal) Is(target error) bool {
	switch target {
	case backend.ErrNotFound:
		return r.Exception == "FileNotFoundException" || r.Exception == "NotFoundException"
	case backend.ErrForbidden:
		return r.Exception == "AccessControlException" || r.status == http.StatusUnauthorized
	}
	return false
}

func (a *answer) refusal(server string) error {
	if a.status < http.StatusBadRequest {
		return nil
	}
	var wrapped struct{ RemoteException Refusal }
	if json.Unmarshal(a.body, &wrapped) != nil || wrapped.RemoteException.Exception == "" {
		wrapped.RemoteException.Message = fmt.Sprintf("%.300s", strings.Join(strings.Fields(string(a.body)), " "))
	}
	wrapped.RemoteException.server, wrapped.RemoteException.status = server, a.status
	return &wrapped.RemoteException
}

// IgnoreAbsent drops the error for a path that is not there.
func IgnoreAbsent(err error) error {
	if errors.Is(err, backend.ErrNotFound) {
		return nil
	}
	return err
}
