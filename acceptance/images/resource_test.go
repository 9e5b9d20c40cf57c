package images

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/terraform"

	"github.com/daskform/terraform-provider-dask/internal/image"
	"github.com/daskform/terraform-provider-dask/internal/image/imagetest"
)

func TestUpdatesReplacementAndDestroyLeaveEveryDigest(t *testing.T) {
	l := newLab(t)
	second := l.putBase("2", "second")
	twin := strings.Replace(l.config(), `"main"`, `"twin"`, 1)
	l.run(
		resource.TestStep{Config: l.config() + twin, Check: resource.ComposeTestCheckFunc(
			l.holds("first", "1.0.0"), resource.TestCheckResourceAttrPair(address, "ref", "dask_image.twin", "ref"))},
		resource.TestStep{Config: l.config(), Taint: []string{address}, Check: l.holds("first", "1.0.0")},
		resource.TestStep{Config: config(second, l.repository), Check: l.holds("second", "1.0.0")},
		resource.TestStep{Config: config(second, l.repository+"/other"), Check: l.holds("second", "1.0.0")},
	)
	l.expectImage(l.refs[0], "first", "1.0.0")
	l.expectImage(l.refs[2], "second", "1.0.0")
	if want := strings.Replace(l.refs[2], "@", "/other@", 1); l.refs[3] != want {
		t.Errorf("got %s, want %s", l.refs[3], want)
	}
}

func TestASavedPlanAppliesItsDigestThoughTheTagMoves(t *testing.T) {
	l := newLab(t)
	var plannedRef any
	l.run(
		resource.TestStep{
			Config: l.config(), Check: l.holds("second", "1.0.0"),
			ConfigPlanChecks: beforeApply(func(plan planned) {
				if plan.after["ref"] != nil {
					t.Errorf("a first plan cannot hold a tag still, but promised %s", plan.after["ref"])
				}
				l.putBase("1", "second")
			}),
		},
		resource.TestStep{
			PreConfig: func() { l.putBase("1", "third"); l.target.Writes.Store(0) },
			Config:    l.config(), Check: l.holds("third", "1.0.0"), ExpectNonEmptyPlan: true,
			ConfigPlanChecks: beforeApply(func(plan planned) {
				if writes := l.target.Writes.Load() + l.source.Writes.Load(); plan.before["health"] != "base_moved" || writes != 0 {
					t.Errorf("got %+v after %d writes", plan, writes)
				}
				plannedRef = plan.after["ref"]
				l.putBase("1", "fourth")
			}),
		},
		resource.TestStep{Config: l.config(), Check: l.holds("fourth", "1.0.0")},
	)
	if plannedRef != l.refs[1] {
		t.Errorf("planned %v, applied %s", plannedRef, l.refs[1])
	}
}

func TestAPinnedBaseGivesRefInTheFirstPlanBeforeTheRepositoryExists(t *testing.T) {
	l := newLab(t)
	l.target.Intercept(imagetest.Refuse("/", http.StatusForbidden, "DENIED"))
	var plannedRef any
	l.run(resource.TestStep{
		Config: config(l.putBase("1", "first"), l.repository), Check: l.holds("first", "1.0.0"),
		ConfigPlanChecks: beforeApply(func(plan planned) {
			plannedRef = plan.after["ref"]
			l.target.Intercept(nil)
			l.putBase("1", "second")
		}),
	})
	if plannedRef != l.lastRef() {
		t.Errorf("planned %v, applied %s", plannedRef, l.lastRef())
	}
}

func TestADeletedImageIsPushedAgainUnderTheSameRef(t *testing.T) {
	l := newLab(t)
	repair := func(damage func()) resource.TestStep {
		return resource.TestStep{PreConfig: damage, Config: l.config(), ConfigPlanChecks: l.keepsRef("update", "image_missing"), Check: l.holds("first", "1.0.0")}
	}
	l.run(
		resource.TestStep{Config: l.config(), Check: l.holds("first", "1.0.0")},
		repair(func() { l.target.Delete(l.lastRef()) }),
		repair(func() {
			arm := imagetest.Platforms(l.target.Index(l.lastRef()))["linux/arm64"]
			l.target.Delete(l.repository + "@" + imagetest.Must(arm.Digest()).String())
		}),
	)
}

func TestDestroyWorksWithTheImageAndItsBaseGone(t *testing.T) {
	l := newLab(t)
	l.run(
		resource.TestStep{Config: l.config()},
		resource.TestStep{Config: l.config(), Destroy: true, PreConfig: func() {
			l.source.Intercept(imagetest.Refuse("/manifests/", http.StatusNotFound, "NAME_UNKNOWN"))
			l.target.Intercept(imagetest.Refuse("/manifests/", http.StatusNotFound, "NAME_UNKNOWN"))
		}},
	)
}

func TestChangesToTheBaseThatLeaveItsImagesAloneAreNoDrift(t *testing.T) {
	l := newLab(t)
	unchanged := func(change func()) resource.TestStep {
		return resource.TestStep{PreConfig: change, Config: l.config(), ConfigPlanChecks: l.keepsRef("no-op", "ok")}
	}
	l.run(
		resource.TestStep{Config: l.config(), Check: l.holds("first", "1.0.0")},
		resource.TestStep{PreConfig: func() { l.putBase("1", "second") }, RefreshState: true, ExpectNonEmptyPlan: true},
		unchanged(func() { l.source.Put("base:1", imagetest.Base("first", "linux/amd64", "linux/arm64", "linux/s390x")) }),
		unchanged(func() { l.source.Delete(l.base) }),
	)
}

func TestAnOutageOrARefusalIsAnErrorAndNoDeletion(t *testing.T) {
	l := newLab(t)
	hang := func(_ http.ResponseWriter, request *http.Request) bool { <-request.Context().Done(); return true }
	hasty := l.config(`timeouts = { read = "3s" }`)
	broken := func(source, target imagetest.Interceptor, message string) resource.TestStep {
		return resource.TestStep{
			PreConfig: func() { l.source.Intercept(source); l.target.Intercept(target) },
			Config:    hasty, PlanOnly: true, ExpectError: says(message),
		}
	}
	l.run(
		resource.TestStep{Config: hasty, Check: l.holds("first", "1.0.0")},
		broken(nil, imagetest.Refuse("/manifests/", http.StatusUnauthorized, "UNAUTHORIZED"), `log in with "docker login `+l.target.Host),
		broken(imagetest.Refuse("/manifests/", http.StatusForbidden, "DENIED"), nil, `log in with "docker login `+l.source.Host),
		broken(nil, imagetest.Refuse("/manifests/", http.StatusNotFound, ""), "404 Not Found"),
		broken(nil, hang, "raise timeouts.read"),
		resource.TestStep{PreConfig: func() { l.target.Intercept(nil) }, Config: hasty, ConfigPlanChecks: l.keepsRef("no-op", "ok")},
	)
}

func TestAFailedPushKeepsTheOldRef(t *testing.T) {
	l := newLab(t)
	l.run(
		resource.TestStep{Config: l.config(), Check: l.holds("first", "1.0.0")},
		resource.TestStep{
			PreConfig: func() { l.target.Intercept(imagetest.Refuse("/uploads/", http.StatusForbidden, "DENIED")) },
			Config:    config(l.putBase("2", "second"), l.repository), ExpectError: says("pushing to " + l.repository + ": access denied"),
		},
		resource.TestStep{Config: l.config(), ConfigPlanChecks: l.keepsRef("no-op", "ok")},
	)
}

func TestAProviderUpgradeAloneChangesNoRef(t *testing.T) {
	l := newLab(t)
	l.putBase("alias", "first")
	alias := config(l.source.Host+"/base:alias", l.repository)
	l.run(
		resource.TestStep{Config: l.config(), Check: l.holds("first", "1.0.0")},
		resource.TestStep{PreConfig: l.upgrade("2.0.0"), Config: l.config(), ConfigPlanChecks: l.keepsRef("no-op", "ok")},
		resource.TestStep{Config: config(l.putBase("1", "first"), l.repository), ConfigPlanChecks: l.keepsRef("update", "ok")},
		resource.TestStep{Config: alias, Check: l.holds("first", "1.0.0")},
		resource.TestStep{PreConfig: func() { l.putBase("alias", "second") }, Config: alias, Check: l.holds("second", "2.0.0")},
	)
}

func TestASetRuntimeVersionHolds(t *testing.T) {
	l := newLab(t)
	at := func(version string) string { return l.config(fmt.Sprintf("runtime_version = %q", version)) }
	l.run(
		resource.TestStep{Config: at("1.0.0")},
		resource.TestStep{PreConfig: func() { l.upgrade("2.0.0")(); l.putBase("1", "second") }, Config: at("1.0.0"), Check: l.holds("second", "1.0.0")},
		resource.TestStep{Config: at("1.5.0"), ExpectError: says(`This provider carries "2.0.0", not "1.5.0"`)},
		resource.TestStep{Config: at("2.0.0"), Check: l.holds("second", "2.0.0")},
		resource.TestStep{
			PreConfig: func() { l.upgrade("3.0.0")(); l.target.Delete(l.lastRef()) },
			Config:    at("2.0.0"), ExpectError: says("daskd 2.0.0 went with the deleted image"),
		},
		resource.TestStep{Config: l.config(), Check: l.holds("second", "3.0.0")},
	)
}

func TestUnknownValuesAndAnUnknownBackend(t *testing.T) {
	l := newLab(t)
	stateDir := t.TempDir()
	late := func(round int, base string) string {
		return fmt.Sprintf(`
resource "terraform_data" "late" {
  input            = { base = %q, repository = %q, state_dir = %q, timeout = "1m" }
  triggers_replace = %d
}
provider "dask" {
  local = { state_dir = terraform_data.late.output.state_dir }
}
resource "dask_image" "main" {
  base       = %s
  repository = terraform_data.late.output.repository
  timeouts   = { read = terraform_data.late.output.timeout }
}`, l.base, l.repository, stateDir, round, base)
	}
	const unknown = "terraform_data.late.output.base"
	l.run(
		resource.TestStep{Config: late(1, unknown), Check: l.holds("first", "1.0.0")},
		resource.TestStep{PreConfig: l.upgrade("2.0.0"), Config: late(2, unknown), Check: l.holds("first", "1.0.0")},
		resource.TestStep{Config: late(3, fmt.Sprintf("%q", l.putBase("2", "second"))), Check: l.holds("second", "2.0.0")},
	)
}

func TestABaseThatAppearsOnlyAfterThePlan(t *testing.T) {
	l := newLab(t)
	later := config(l.source.Host+"/base:later", l.repository)
	l.run(
		resource.TestStep{Config: later, ExpectError: says("/base:later: not found")},
		resource.TestStep{Config: later, ConfigPlanChecks: beforeApply(func(planned) { l.putBase("later", "second") }), Check: l.holds("second", "1.0.0")},
	)
}

func TestInputAsPeopleTypeIt(t *testing.T) {
	l := newLab(t)
	refused := func(config, message string) resource.TestStep {
		return resource.TestStep{Config: config, PlanOnly: true, ExpectError: says(message)}
	}
	l.run(
		refused(config(l.base, l.repository+":latest"), fmt.Sprintf("write %q", l.repository)),
		refused(config(l.source.Host+"/my base", l.repository), "it has a space in it"),
		refused(config(l.source.Put("base:ibm", imagetest.Base("first", "linux/s390x")), l.repository), "and it has linux/s390x"),
		resource.TestStep{Config: l.config(), Check: l.holds("first", "1.0.0")},
		resource.TestStep{
			Config:           config(" docker://"+strings.ToUpper(l.base)+"\n", "HTTP://"+strings.ToUpper(l.repository)+"/ "),
			ConfigPlanChecks: l.keepsRef("update", "ok"),
		},
	)
}

func TestImport(t *testing.T) {
	l := newLab(t)
	ref := imagetest.Must(image.Publish(t.Context(), l.base, l.repository, imagetest.Runtime(t, "0.9.0")))
	l.refs = []string{ref}
	importing := func(id string) string { return fmt.Sprintf("import {\nto = %s\nid = %q\n}\n", address, id) }
	refused := func(id, message string) resource.TestStep {
		return resource.TestStep{Config: l.config() + importing(id), PlanOnly: true, ExpectError: says(message)}
	}
	other := l.putBase("2", "second")
	l.run(
		refused(ref, "is not the id of an image"),
		refused(l.base+","+other, "is not an image that dask_image or daskctl image made"),
		refused(l.base+","+l.repository+"@sha256:"+strings.Repeat("0", 64), "not found"),
		resource.TestStep{Config: l.config() + importing(l.base+","+ref), ConfigPlanChecks: l.keepsRef("no-op", "ok"), Check: l.holds("first", "0.9.0")},
		resource.TestStep{ResourceName: address, ImportState: true, ImportStateVerify: true},
		resource.TestStep{ResourceName: address, ImportState: true, ImportStateId: other + "," + ref, ImportStateCheck: func(states []*terraform.InstanceState) error {
			if health := states[0].Attributes["health"]; health != "base_moved" {
				return fmt.Errorf("an image of another base has health %s", health)
			}
			return nil
		}},
	)
}
