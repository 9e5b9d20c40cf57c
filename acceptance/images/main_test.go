// Package images tests dask_image through a real Terraform, and daskctl image, against registries on loopback.
package images

import (
	"context"
	"fmt"
	"maps"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/terraform"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/image/imagetest"
	"github.com/daskform/terraform-provider-dask/provider"
)

const address = "dask_image.main"

func TestMain(m *testing.M) {
	if os.Getenv("TF_ACC") == "" {
		fmt.Println("skipping the acceptance tests: make test sets up what they need, and runs them")
		return
	}
	folder := imagetest.Must(os.MkdirTemp("", "dask-images-"))
	defer os.RemoveAll(folder)
	imagetest.ForgetCredentials(folder)
	m.Run()
}

// lab is a provider, a registry with a base, and another to push to.
type lab struct {
	t                *testing.T
	source, target   *imagetest.Registry
	base, repository string
	runtime          backend.Runtime
	// refs has the ref that each check by holds found.
	refs []string
}

func newLab(t *testing.T) *lab {
	t.Parallel()
	l := &lab{t: t, source: imagetest.NewRegistry(t), target: imagetest.NewRegistry(t), runtime: imagetest.Runtime(t, "1.0.0")}
	l.base, l.repository = l.source.Host+"/base:1", l.target.Host+"/dask"
	l.putBase("1", "first")
	return l
}

// putBase points a tag at a base that holds one file, and returns that base pinned by digest.
func (l *lab) putBase(tag, file string) string {
	base := imagetest.Base(file, "linux/amd64", "linux/arm64")
	return l.source.Put("base:"+tag, base) + "@" + imagetest.Must(base.Digest()).String()
}

func (l *lab) upgrade(version string) func() {
	return func() { l.runtime = imagetest.Runtime(l.t, version) }
}

func (l *lab) run(steps ...resource.TestStep) {
	l.t.Helper()
	resource.Test(l.t, resource.TestCase{
		Steps: steps,
		ProtoV6ProviderFactories: map[string]func() (tfprotov6.ProviderServer, error){"dask": func() (tfprotov6.ProviderServer, error) {
			return providerserver.NewProtocol6WithError(&provider.Provider{Runtime: l.runtime})()
		}},
	})
}

func config(base, repository string, more ...string) string {
	return fmt.Sprintf("resource \"dask_image\" \"main\" {\nbase = %q\nrepository = %q\n%s\n}\n", base, repository, strings.Join(more, "\n"))
}

func (l *lab) config(more ...string) string { return config(l.base, l.repository, more...) }

// holds checks that ref can be pulled, and is the base with that file plus that daskd.
func (l *lab) holds(file, version string) resource.TestCheckFunc {
	return func(state *terraform.State) error {
		ref := state.RootModule().Resources[address].Primary.Attributes["ref"]
		l.refs = append(l.refs, ref)
		l.expectImage(ref, file, version)
		return resource.TestCheckResourceAttr(address, "runtime_version", version)(state)
	}
}

func (l *lab) expectImage(ref, file, version string) {
	l.t.Helper()
	images := imagetest.Platforms(l.target.Index(ref))
	for _, architecture := range []string{"amd64", "arm64"} {
		want := map[string]string{file: "", "usr/local/bin/daskd": "daskd " + version + " " + architecture}
		if got := imagetest.Files(images["linux/"+architecture]); !maps.Equal(got, want) {
			l.t.Errorf("%s has %v, want %v", ref, got, want)
		}
	}
}

func (l *lab) lastRef() string { return l.refs[len(l.refs)-1] }

// planned is what a saved plan does to the image. Values that are not known yet are nil.
type planned struct {
	action        string
	before, after map[string]any
}

// onPlan runs between a step's saved plan and the apply of it.
type onPlan func(planned)

func (f onPlan) CheckPlan(_ context.Context, req plancheck.CheckPlanRequest, resp *plancheck.CheckPlanResponse) {
	for _, change := range req.Plan.ResourceChanges {
		if change.Address == address {
			before, _ := change.Change.Before.(map[string]any)
			after, _ := change.Change.After.(map[string]any)
			f(planned{strings.Trim(fmt.Sprint(change.Change.Actions), "[]"), before, after})
			return
		}
	}
	resp.Error = fmt.Errorf("the plan has no %s", address)
}

func beforeApply(f onPlan) resource.ConfigPlanChecks {
	return resource.ConfigPlanChecks{PreApply: []plancheck.PlanCheck{f}}
}

// keepsRef expects a plan with an action and a health, under which nothing that uses ref changes.
func (l *lab) keepsRef(action, health string) resource.ConfigPlanChecks {
	return beforeApply(func(plan planned) {
		if plan.action != action || plan.before["health"] != health || plan.after["ref"] != l.lastRef() {
			l.t.Errorf("got %+v, want %s from health %s with ref %s", plan, action, health, l.lastRef())
		}
	})
}

// says matches words across Terraform's line breaks.
func says(text string) *regexp.Regexp {
	return regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(text), " ", `\s+`))
}
