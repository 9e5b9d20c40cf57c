package hadoop

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/daskform/terraform-provider-dask/internal/backend"
)

// Terraform would drop from its state a cluster that it took for deleted.
func TestAServerThatIsNotHadoopIsAnOutageAndNoDeletion(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"a plain 404":  http.NotFound,
		"a login page": func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<html>Sign in</html>")) },
		"one that is starting": func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write([]byte(`{"apps": {}, "clusterInfo": {"haState": "INITIALIZING"}}`))
		},
		"other JSON": func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(`{"status": "ok"}`)) },
	} {
		server := httptest.NewServer(handler)
		defer server.Close()
		client, _ := NewClient("ada", nil)
		_, listErr := client.HDFS([]string{server.URL}).List(t.Context(), "/user/ada")
		_, findErr := client.YARN([]string{server.URL}).Applications(t.Context(), "tag")
		for _, err := range []error{listErr, findErr} {
			if err == nil || errors.Is(err, backend.ErrNotFound) {
				t.Errorf("%s gave %v", name, err)
			}
		}
	}
}

func TestAnUnknownAuthorityNamesTheSettingThatTrustsIt(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	client, _ := NewClient("ada", nil)
	if _, err := client.HDFS([]string{server.URL}).List(t.Context(), "/"); err == nil || !strings.Contains(err.Error(), "ca_file") {
		t.Errorf("got %v", err)
	}
}

func TestATokenStaysOutOfErrors(t *testing.T) {
	gone := httptest.NewServer(nil)
	gone.Close()
	nameNode := httptest.NewServer(http.RedirectHandler(gone.URL+"/webhdfs/v1/a?delegation=hunter2", http.StatusTemporaryRedirect))
	defer nameNode.Close()
	client, _ := NewClient("ada", nil)
	client.Token = "hunter2"
	for _, address := range []string{gone.URL, nameNode.URL} {
		_, err := client.HDFS([]string{address}).Read(t.Context(), "/a", 1)
		if err == nil || !strings.Contains(err.Error(), gone.Listener.Addr().String()) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("reading through %s gave %v", address, err)
		}
	}
}
