package datasources

import (
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

type capacityModel struct {
	Workers     int   `tfsdk:"workers"`
	Threads     int   `tfsdk:"threads"`
	MemoryBytes int64 `tfsdk:"memory_bytes"`
}

var capacityAttributes = attributes{
	"workers":      number("The workers that are registered at the scheduler now."),
	"threads":      number("Their threads."),
	"memory_bytes": number("The sum of their memory limits."),
}

type poolModel struct {
	Name string `tfsdk:"name"`
	capacityModel
	Desired  int `tfsdk:"desired_replicas"`
	Pending  int `tfsdk:"pending_replicas"`
	Starting int `tfsdk:"starting_replicas"`
	Ready    int `tfsdk:"ready_replicas"`
	Draining int `tfsdk:"draining_replicas"`
}

var poolAttributes = merge(capacityAttributes, attributes{
	"name":              text("The pool's name."),
	"desired_replicas":  number("The replicas that the pool should have, by its `replicas` or its autoscaler."),
	"pending_replicas":  number("The replicas that were asked for and do not run yet."),
	"starting_replicas": number("The replicas that run but have not registered all their workers."),
	"ready_replicas":    number("The replicas with all their workers registered."),
	"draining_replicas": number("The replicas on their way out."),
})

func newPoolModel(p spec.PoolStatus) poolModel {
	return poolModel{p.Name, capacityModel(p.Capacity), p.Desired, p.Pending, p.Starting, p.Ready, p.Draining}
}

type problemModel struct {
	Code     string `tfsdk:"code"`
	Severity string `tfsdk:"severity"`
	Pool     string `tfsdk:"pool"`
	Replica  string `tfsdk:"replica"`
	Message  string `tfsdk:"message"`
	Mend     string `tfsdk:"mend"`
	LogTail  string `tfsdk:"log_tail"`
	Since    string `tfsdk:"since"`
}

var problemRow = attributes{
	"code":     text("A stable name for the kind of problem."),
	"severity": text("`waiting` for capacity, a `warning`, or an `error`, which is drift."),
	"pool":     text("The pool that it concerns, or empty."),
	"replica":  text("The replica that it concerns, or empty."),
	"message":  text("The cause."),
	"mend":     text("What to change."),
	"log_tail": text("The last lines of the log that tells most, or empty."),
	"since":    text("When it began, in RFC 3339, or empty if that is not known."),
}

func newProblemModel(p spec.Problem) problemModel {
	model := problemModel{string(p.Code), string(p.Severity), p.Pool, p.Replica, p.Message, p.Mend, p.LogTail, ""}
	if !p.Since.IsZero() {
		model.Since = p.Since.UTC().Format(time.RFC3339)
	}
	return model
}

var problemsAttribute = list("Why there are fewer workers than there should be, or why work does not run. Empty when all is well.", problemRow)

type troubleModel struct {
	Problems  []problemModel `tfsdk:"problems"`
	Incidents []problemModel `tfsdk:"incidents"`
}

var troubleAttributes = attributes{
	"problems":  problemsAttribute,
	"incidents": list("The latest failures and losses under the present head, also those that it has mended. The newest is last.", problemRow),
}

func newTroubleModel(problems, incidents []spec.Problem) troubleModel {
	return troubleModel{rows(problems, newProblemModel), rows(incidents, newProblemModel)}
}
