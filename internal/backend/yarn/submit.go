package yarn

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/hadoop"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/staging"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/token"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

const (
	// A master that ends is started again, unless that makes this many ends within the window. A site may allow fewer.
	masterAttempts = 5
	// It is long enough for attempts that each unpack a large archive before they fail.
	failureWindow = 10 * time.Minute
	// The last part of a token's life is drift, so that an apply replaces the application in time.
	tokenMarginShare = 7
)

// prepareSubmission uploads all that a new application needs. It changes nothing of one that runs.
func (s *site) prepareSubmission(ctx context.Context, cluster *spec.Cluster, runtime backend.Runtime) (sub hadoop.Submission, brief staging.Brief, err error) {
	settings := cluster.OnYARN()
	sub = hadoop.Submission{
		Type: "DASK", Queue: settings.Queue, NodeLabel: settings.NodeLabel, Command: staging.Command("head --yarn"),
		Master: staging.Size(float64(settings.HeadCores), settings.HeadMemory), Attempts: masterAttempts, Window: failureWindow,
	}
	var largest hadoop.Resource
	if sub.ID, largest, err = s.yarn.NewApplication(ctx); err != nil {
		return sub, brief, err
	}
	if refusal := staging.Limit(largest).Refusal(sub.Master, "the head", "yarn.head_"); refusal != nil {
		return sub, brief, refusal.Rated(spec.Failure)
	}
	if sub.Files, err = s.ship(ctx, cluster, runtime); err != nil {
		return sub, brief, err
	}
	isKeytab := func(f hadoop.File) bool { return f.Name == spec.KeytabName }
	brief = staging.Brief{Access: s.access, Settings: settings, Files: slices.DeleteFunc(slices.Clone(sub.Files), isKeytab)}
	brief.Access.Path, brief.Access.Authority = s.dir(cluster.Name).Path, slices.Concat(s.hdfs.Authorities(), s.access.Authority)
	if !s.hdfs.Secure() {
		return sub, brief, nil
	}
	delegation, err := s.delegate(ctx)
	if err != nil {
		return sub, brief, fmt.Errorf("getting a token with which the application can read HDFS: %w", err)
	}
	sub.Tokens = map[string]string{delegation.Service: delegation.URLString()}
	if !slices.ContainsFunc(sub.Files, isKeytab) {
		brief.Ends, err = delegation.Ends()
		brief.RenewAt = brief.Ends.Add(-time.Until(brief.Ends) / tokenMarginShare)
	}
	return sub, brief, err
}

// delegate returns a token that NodeManagers will find, and that the ResourceManager keeps renewed.
func (s *site) delegate(ctx context.Context) (delegation token.Token, err error) {
	conf := s.conf
	if len(conf) == 0 {
		if conf, err = s.yarn.Conf(ctx); err != nil {
			return delegation, fmt.Errorf("set conf_dir, since the ResourceManager does not give its settings: %w", err)
		}
	}
	service, err := conf.TokenService()
	if err != nil {
		return delegation, err
	}
	return staging.Delegate(ctx, s.hdfs, cmp.Or(conf.Get("yarn.resourcemanager.principal"), "yarn"), service)
}

func (s *site) submit(ctx context.Context, submission hadoop.Submission, brief staging.Brief) error {
	secret, err := json.Marshal(brief)
	if err != nil {
		return err
	}
	submission.Secrets = map[string][]byte{staging.BriefSecret: secret}
	err = s.yarn.Submit(ctx, submission)
	if refusal, refused := errors.AsType[*hadoop.Refusal](err); refused {
		return spec.Problem{
			Code: spec.LaunchRefused, Mend: "Change the cluster's yarn settings so that YARN accepts it.",
			Message: fmt.Sprintf("%s was not accepted: %v", submission.ID, refusal),
		}.Rated(spec.Failure)
	}
	return err
}
