//go:build unix

package acceptance

import "testing"

func TestALongWaitSaysWhatItIsForInTerraformsLogAndInDaskctl(t *testing.T) {
	l := newLab(t)
	terraform := l.cli(cluster(""), pool("cpu", "replicas = 1\n"+preload("time.sleep(4)")))
	terraform.env = []string{"TF_LOG_PROVIDER=INFO"}
	const waits = `Waiting for pool "cpu" \(\d+s\): `
	matches(t, "Terraform's log", terraform.exits(0, "apply -auto-approve"), `\[INFO\][^\n]*`+waits+`0 of 1 replica ready; \S`)
	l.expectDaskctl(0, waits+"1 of 2 replicas ready", "scale", l.poolID("cpu"), "2", "--wait")
	equal(t, "workers", l.status().Workers, 2)
	l.expectDaskctl(1, "the head goes on with it", "scale", l.poolID("cpu"), "3", "--wait", "--timeout=2s")
	terraform.destroy()
}
