package yarn

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// confDir writes core-site.xml, from pairs of a name and a value.
func confDir(t *testing.T, pairs ...string) string {
	text := []byte("<?xml version=\"1.0\" encoding=\"ISO-8859-1\"?>\r\n<configuration>")
	for i := 0; i < len(pairs); i += 2 {
		text = fmt.Appendf(text, "<property><name> %s</name><value>\r\n%s </value></property>", pairs[i], pairs[i+1])
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "core-site.xml"), append(text, "</configuration>"...), 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestEachWayToNameOneHadoopGivesOneID(t *testing.T) {
	t.Setenv(UserVariable, "ada")
	t.Setenv("SECOND_MASTER", "b")
	for want, configs := range map[string][]Config{
		"yarn:///ada/master:8088/master:9870/user/ada/.dask": {
			{ResourceManager: "master", WebHDFS: "master"},
			{ResourceManager: " HTTP://Master:8088/cluster/apps\r\n", WebHDFS: "webhdfs://master:9870/webhdfs/v1/", User: "ada ", StagingDir: "hdfs:///user/ada/.dask/"},
			{ConfDir: confDir(t, "fs.defaultFS", "hdfs://master:8020", "yarn.resourcemanager.hostname", "master", "dfs.namenode.http-address", "0.0.0.0:9870")},
			{ConfDir: confDir(t, "fs.default.name", "hdfs://master", "yarn.resourcemanager.address", "master:8032")},
			{ConfDir: confDir(t, "fs.defaultFS", "s3a://bucket", "yarn.resourcemanager.hostname", "master"), WebHDFS: "master"},
		},
		"yarn:///ada/https:a:8090,https:b:8090/https:a:9871,https:b:50470/my%20clusters": {
			{ResourceManager: "https://b, https://a,", WebHDFS: "swebhdfs://a https://b:50470", StagingDir: "/my clusters"},
			{StagingDir: "/my clusters", ConfDir: confDir(t,
				"fs.defaultFS", "hdfs://ns", "dfs.ha.namenodes.ns", "nn1, nn2", "dfs.http.policy", "https_only", "first", "a",
				"dfs.namenode.rpc-address.ns.nn1", "${first}:8020", "dfs.namenode.https-address.ns.nn2", "${env.SECOND_MASTER}:${env.UNSET:-50470}",
				"yarn.http.policy", "HTTPS_ONLY", "yarn.resourcemanager.ha.enabled", "TRUE", "yarn.resourcemanager.ha.rm-ids", "rm1,rm2",
				"yarn.resourcemanager.hostname.rm1", "b", "yarn.resourcemanager.webapp.https.address.rm2", "a:8090")},
		},
	} {
		for _, config := range configs {
			if site, err := config.Open(backend.Runtime{}); err != nil {
				t.Errorf("%+v: %v", config, err)
			} else if site.URL() != want {
				t.Errorf("%+v is %s, not %s", config, site.URL(), want)
			}
		}
		id, err := spec.ParseID(want + "/clusters/analytics")
		if err != nil {
			t.Fatal(err)
		}
		parsed, _ := url.Parse(id.Backend)
		if site, err := Open(parsed); err != nil || site.URL() != want {
			t.Errorf("%s does not open as itself: %v", want, err)
		}
	}
}

func TestPathsOnThisMachineMayStartAtHome(t *testing.T) {
	home := confDir(t, "fs.defaultFS", "hdfs://master", "yarn.resourcemanager.hostname", "master")
	t.Setenv("HOME", filepath.Dir(home))
	dir := "~/" + filepath.Base(home)
	// Each gets as far as reading the file, which is of the wrong kind.
	for want, config := range map[string]Config{
		"it holds no certificate": {ConfDir: dir, CAFile: dir + "/core-site.xml"},
		"is not a keytab":         {ConfDir: dir, Keytab: dir + "/core-site.xml"},
	} {
		if _, err := config.Open(backend.Runtime{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := hashFile(dir + "/core-site.xml"); err != nil {
		t.Error(err)
	}
}

func TestSettingsThatCannotWorkNameTheirCause(t *testing.T) {
	t.Setenv("HADOOP_CONF_DIR", "")
	notAKeytab := filepath.Join(confDir(t), "core-site.xml")
	for want, config := range map[string]Config{
		"set both resource_manager and webhdfs, or HADOOP_CONF_DIR": {ResourceManager: "master"},
		"port 8032 is that of its RPC":                              {ResourceManager: "master:8032", WebHDFS: "master"},
		"hdfs:// is not HTTP":                                       {ResourceManager: "master", WebHDFS: "hdfs://master"},
		"gateways are not supported":                                {ResourceManager: "https://knox/gateway/default", WebHDFS: "master"},
		"is not Hadoop's short name":                                {ResourceManager: "master", WebHDFS: "master", User: "ada@EXAMPLE.ORG"},
		`staging_dir: "dask" is not the whole path`:                 {ResourceManager: "master", WebHDFS: "master", StagingDir: "dask"},
		"ca_file: it holds no certificate":                          {ResourceManager: "master", WebHDFS: "master", CAFile: notAKeytab},
		"has no core-site.xml":                                      {ConfDir: t.TempDir()},
		"yarn.resourcemanager.webapp.address names no host":         {ConfDir: confDir(t)},
		`fs.defaultFS is "file:///", which is not an HDFS`:          {ConfDir: confDir(t, "fs.defaultFS", "file:///"), ResourceManager: "master"},
		"XML syntax error":                                          {ConfDir: confDir(t, "<", "")},
	} {
		if _, err := config.Open(backend.Runtime{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
