package main

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

const module = "github.com/daskform/terraform-provider-dask/"

func TestPackagesKeepToTheirLayers(t *testing.T) {
	for _, rule := range []struct{ packages, field, forbidden, why string }{
		{"./internal/spec", "Deps", "^" + module, "everything else is built on it"},
		{"./runtime/control", "Imports", `^(os|net|io|syscall|sync|context|math/rand|crypto/rand)(/|$)`, "it does no I/O and has no chance in it"},
		{"./runtime/control", "Deps", "^" + module + "(runtime|internal/[^s])", "it knows no backend and no engine"},
		{"./runtime/scheduler/state ./runtime/worker/state", "Imports", `^(os|net|io|syscall|sync|time|context|math/rand|crypto/rand)(/|$)`, "it does no I/O, and has no clock and no chance in it"},
		{"./runtime/scheduler/... ./runtime/worker/...", "Deps", "^" + module + "(runtime/(head|replica)|internal/backend)", "it knows no backend"},
		{"./runtime/dashboard", "Deps", "^" + module + "(runtime/(head|replica|python|scheduler|worker)|internal/backend)", "it only watches, and knows no engine or backend"},
		{"./runtime/head ./runtime/replica", "Deps", "^" + module + "(runtime/(python|scheduler|worker)|internal/backend/)", "they reach engines and backends through interfaces"},
		{"./runtime/... ./cmd/daskd", "Deps", `hashicorp/terraform|cloud\.google\.com|k8s\.io/client-go/kubernetes`, "each replica pays for daskd's size"},
		{"./cmd/daskctl", "Deps", `hashicorp/terraform`, "it works without Terraform"},
		{"./provider ./resources ./datasources ./cmd/daskctl", "Deps", "^" + module + "runtime/(head|replica)", "they only write specs and read status"},
	} {
		format := "{{range ." + rule.field + "}}{{$.ImportPath}} {{.}}\n{{end}}"
		output, err := exec.Command("go", append([]string{"list", "-f", format}, strings.Fields(rule.packages)...)...).Output()
		if err != nil || len(output) == 0 {
			t.Fatalf("listing %s: %v", rule.packages, err)
		}
		forbidden := regexp.MustCompile(rule.forbidden)
		for line := range strings.Lines(string(output)) {
			if from, to, _ := strings.Cut(strings.TrimSpace(line), " "); forbidden.MatchString(to) {
				t.Errorf("%s must not depend on %s: %s", from, to, rule.why)
			}
		}
	}
}
