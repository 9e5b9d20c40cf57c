package gke_test

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend/gke"
	"github.com/daskform/terraform-provider-dask/internal/backend/gke/gketest"
)

func TestEachSourceOfCredentialsWorks(t *testing.T) {
	for name, source := range map[string]func(world, *gke.Config){
		"JSON":  func(w world, c *gke.Config) { c.Credentials = "\n" + w.Key() },
		"path":  func(w world, c *gke.Config) { c.Credentials = w.KeyFile() },
		"token": func(w world, c *gke.Config) { c.AccessToken = w.AccessToken() + "\n" },
		"path under home": func(w world, c *gke.Config) {
			w.t.Setenv("HOME", filepath.Dir(w.KeyFile()))
			c.Credentials = "~/" + filepath.Base(w.KeyFile())
		},
		"GOOGLE_CREDENTIALS":        func(w world, _ *gke.Config) { w.t.Setenv("GOOGLE_CREDENTIALS", w.Key()) },
		"GOOGLE_CLOUD_KEYFILE_JSON": func(w world, _ *gke.Config) { w.t.Setenv("GOOGLE_CLOUD_KEYFILE_JSON", w.KeyFile()) },
		"GCLOUD_KEYFILE_JSON":       func(w world, _ *gke.Config) { w.t.Setenv("GCLOUD_KEYFILE_JSON", w.KeyFile()) },
		"a token before a key": func(w world, _ *gke.Config) {
			w.t.Setenv("GOOGLE_OAUTH_ACCESS_TOKEN", w.AccessToken())
			w.t.Setenv("GOOGLE_CREDENTIALS", "{}")
		},
		"a setting before any variable": func(w world, c *gke.Config) {
			w.t.Setenv("GOOGLE_OAUTH_ACCESS_TOKEN", "stale")
			c.Credentials = w.Key()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			// A missing file ends the search for default credentials.
			t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", filepath.Join(t.TempDir(), "missing.json"))
			var config gke.Config
			source(w, &config)
			equal(t, "status", w.status(w.connect(config).Config), http.StatusOK)
			equal(t, "tokens", w.TokensIssued(), 1)
		})
	}
}

func TestBadCredentialsAreExplainedAndNeverPrinted(t *testing.T) {
	w := newWorld(t)
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", filepath.Join(t.TempDir(), "missing.json"))
	for config, want := range map[gke.Config]string{
		{}:                                       "gcloud auth application-default login",
		{Credentials: "SECRET-in-base64"}:        "a path to it: no such file",
		{Credentials: `{"private_key": "SECRET`}: "must be a Google key's JSON",
		{Credentials: `{"key": "SECRET"}`}:       "must be a Google key's JSON",
		{AccessToken: "SECRET"}:                  "(HTTP 401); renew the credentials",
		{Credentials: strings.Replace(w.Key(), "tester@", "gone@", 1)}: "getting a Google access token",
		{Credentials: w.Key(), ImpersonateServiceAccount: "a@b.test"}:  "roles/iam.serviceAccountTokenCreator",
	} {
		_, err := w.hostWith(config).Connect(t.Context())
		wantError(t, err, want)
		if strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%q holds the secret", err)
		}
	}
}

func TestImpersonatedTokensAreUsedAndRefreshed(t *testing.T) {
	w := newWorld(t)
	w.SetTokenLifetime(10 * time.Second)
	t.Setenv("GOOGLE_IMPERSONATE_SERVICE_ACCOUNT", gketest.OtherAccount)
	config := w.connect(gke.Config{}).Config
	w.ExpireTokens()
	equal(t, "status", w.status(config), http.StatusOK)
	equal(t, "account", w.LastAccount(), gketest.OtherAccount)
}

func TestAnAccessTokenIsRefusedOnceItExpires(t *testing.T) {
	w := newWorld(t)
	config := w.connect(gke.Config{AccessToken: w.AccessToken()}).Config
	w.ExpireTokens()
	equal(t, "status", w.status(config), http.StatusUnauthorized)
}

func TestAnotherProcessNeedsOnlyTheEnvironment(t *testing.T) {
	if os.Getenv("GKE_TEST_CHILD") != "" {
		w := world{t: t}
		equal(t, "status", w.status(w.connect(gke.Config{}).Config), http.StatusOK)
		return
	}
	w := newWorld(t)
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(w.Env(), "GKE_TEST_CHILD=1")
	if output, err := child.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	equal(t, "requests", w.Requests(dns), 1)
}
