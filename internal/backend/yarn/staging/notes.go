package staging

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/hadoop"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// The provider writes the first of these, and the head the others.
const (
	Appointed Note[Appointment]  = "appointment"
	Announced Note[Announcement] = "announcement"
	Placed    Note[[]Placement]  = "containers"
)

// Appointment names the one application that may act for a cluster.
type Appointment struct {
	Application string `json:"application"`
	// Revision is the ApplicationRevision of the spec that it was submitted with.
	Revision string `json:"revision"`
	// Term changes to have the application's master start its head again.
	Term string `json:"term"`
	// RenewAt, if set, is when the application is near the end of its HDFS token.
	RenewAt time.Time `json:"renew_at,omitzero"`
}

// Announcement is where a head listens.
type Announcement struct {
	Term    string `json:"term"`
	Address string `json:"address"`
}

// Placement is the container of a replica that runs, or lately did.
type Placement struct {
	Replica   string           `json:"replica"`
	Pool      string           `json:"pool"`
	Revision  string           `json:"revision"`
	Processes int              `json:"processes"`
	Container hadoop.Container `json:"container"`
	// Forgotten ones are kept only for their logs.
	Forgotten bool `json:"forgotten,omitempty"`
}

// HeadAddress is that of the control API which was last announced.
func (d *Dir) HeadAddress(ctx context.Context) (string, error) {
	announced, err := Announced.Read(ctx, d)
	if err == nil && announced.Address == "" {
		err = errors.New("the head has announced no address")
	}
	return announced.Address, err
}

// BriefSecret is the name of a Brief among a container's credentials.
const BriefSecret = "dask.brief"

// Brief is all that a master is told as it is submitted.
type Brief struct {
	Access Access `json:"access"`
	// Files are those that its replicas get too.
	Files []hadoop.File `json:"files"`
	// Settings have their defaults filled in.
	Settings spec.YARNCluster `json:"settings"`
	// Trial, if set, makes it only try this software and finish.
	Trial *spec.Software `json:"trial,omitempty"`
	// RenewAt and Ends are set if its token is all that it has to reach HDFS with.
	RenewAt time.Time `json:"renew_at,omitzero"`
	Ends    time.Time `json:"ends,omitzero"`
}

// Access is how a container reaches its cluster's folder.
type Access struct {
	Path      string   `json:"path"`
	User      string   `json:"user"`
	NameNodes []string `json:"name_nodes"`
	Authority []byte   `json:"authority,omitempty"`
}

// Diagnose returns the problem that a master finished with, from the diagnostics that YARN kept.
func Diagnose(diagnostics string) spec.Problem {
	diagnostics, tail, _ := strings.Cut(strings.TrimSpace(diagnostics), "\nLog tail:\n")
	code, detail, _ := strings.Cut(diagnostics, ": ")
	if _, known := spec.Advices[spec.Code(code)]; !known {
		return spec.Problem{Code: spec.HeadDead, Message: diagnostics}
	}
	mend := detail[strings.LastIndex(detail, "\n")+1:]
	return spec.Problem{Code: spec.Code(code), Message: strings.TrimSuffix(detail, "\n"+mend), Mend: mend, LogTail: tail}
}

// Command runs daskd in a container. YARN puts it between double quotes, so it holds none, and no text of a user's.
func Command(role string) string {
	return fmt.Sprintf("exec >><LOG_DIR>/%s 2>&1; test ! -f %s/bin/activate || . %[2]s/bin/activate; exec ./%s$HOSTTYPE %s",
		hadoop.LogFile, spec.EnvironmentDir, DaskdPrefix, role)
}

// DaskdPrefix and Bash's name for an architecture are the name of daskd in a container.
const DaskdPrefix = "daskd-"
