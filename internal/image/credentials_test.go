//go:build unix

package image

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/daskform/terraform-provider-dask/internal/image/imagetest"
)

// useFiles makes a folder of files the only Docker config and the only programs.
func useFiles(t *testing.T, files map[string]string) string {
	folder := t.TempDir()
	for file, content := range files {
		must(0, os.WriteFile(filepath.Join(folder, file), []byte(content), 0o700))
	}
	t.Setenv("DOCKER_CONFIG", folder)
	t.Setenv("PATH", folder)
	return folder
}

func TestDockersConfigAndHelpersLogIn(t *testing.T) {
	registry, base := imagetest.NewRegistry(t), imagetest.Base("python", "linux/amd64")
	registry.Intercept(func(w http.ResponseWriter, request *http.Request) bool {
		if user, password, _ := request.BasicAuth(); user == "me" && password == "right" {
			return false
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		return imagetest.Refuse("/", http.StatusUnauthorized, "UNAUTHORIZED")(w, request)
	})
	for config, want := range map[string]string{
		`{"auths": {%q: {"username": "me", "password": "right"}}}`: "",
		`{"credHelpers": {%q: "test"}}`:                            "",
		`{"auths": {%q: {"username": "me", "password": "wrong"}}}`: `log in with "docker login ` + registry.Host,
		`{"credHelpers": {%q: "absent"}}`:                          "docker-credential-absent",
	} {
		useFiles(t, map[string]string{
			"config.json":            fmt.Sprintf(config, registry.Host),
			"docker-credential-test": "#!/bin/sh\necho '{\"Username\": \"me\", \"Secret\": \"right\"}'\n",
		})
		if _, err := publish(t, registry, base); want != "" {
			wantError(t, err, want)
		} else if err != nil {
			t.Errorf("%s: %v", config, err)
		}
	}
}

// The library finds Google's credentials once in a process, so each source of them gets a process of its own.
func TestGooglesCredentialsComeSecondAndOnlyForGoogle(t *testing.T) {
	source := os.Getenv("TEST_GOOGLE_SOURCE")
	if source == "" {
		for _, source := range []string{"default", "gcloud"} {
			child := exec.Command(must(os.Executable()), "-test.run=^"+t.Name()+"$")
			child.Env = append(os.Environ(), "TEST_GOOGLE_SOURCE="+source)
			if output, err := child.CombinedOutput(); err != nil {
				t.Errorf("%s: %v\n%s", source, err, output)
			}
		}
		return
	}
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		// It is stale at once, so that each use refreshes it.
		fmt.Fprint(w, `{"access_token": "default", "expires_in": 1}`)
	}))
	defer tokens.Close()
	folder := useFiles(t, map[string]string{
		"config.json":  `{"auths": {"us-docker.pkg.dev": {"username": "me", "password": "docker"}}}`,
		"default.json": fmt.Sprintf(`{"type": "authorized_user", "refresh_token": "r", "token_uri": %q}`, tokens.URL),
		"gcloud":       "#!/bin/sh\necho '{\"credential\": {\"access_token\": \"gcloud\", \"token_expiry\": \"2000-01-01T00:00:00Z\"}}'\n",
	})
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", filepath.Join(folder, source+".json"))
	for host, want := range map[string]string{
		"europe-docker.pkg.dev": source, "gcr.io": source, "us-docker.pkg.dev": "docker", "ghcr.io": "", "pkg.dev.example.com": "",
	} {
		ctx, cancel := context.WithCancel(t.Context())
		found := must(authn.Resolve(ctx, keychain{}, must(name.NewRegistry(host))))
		cancel()
		if got := must(found.Authorization()).Password; got != want {
			t.Errorf("%s got %q, want %q", host, got, want)
		}
	}
}

func TestAHelperThatHangsMeetsTheDeadline(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	gate := filepath.Join(t.TempDir(), "gate")
	must(0, exec.Command("mkfifo", gate).Run())
	useFiles(t, map[string]string{
		"config.json": `{"credsStore": "test"}`, "docker-credential-test": fmt.Sprintf("#!/bin/sh\nread line < %q\n", gate),
	})
	held := make(chan *os.File, 1)
	go func() {
		held <- must(os.OpenFile(gate, os.O_WRONLY, 0))
		cancel()
	}()
	_, err := authn.Resolve(ctx, keychain{}, must(name.NewRegistry("localhost:5000")))
	(<-held).Close()
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
