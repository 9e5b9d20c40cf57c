package staging

import (
	"fmt"
	"strings"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/hadoop"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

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
