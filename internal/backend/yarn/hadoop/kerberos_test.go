package hadoop

import (
	"os"
	"path/filepath"
	"testing"
)

func TestRedHatsKerberosSettingsAreRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "krb5.conf")
	text := "includedir /etc/krb5.conf.d/\n\n[libdefaults]\n    rdns = false\n    dns_canonicalize_hostname = fallback\n    qualify_shortname = \"\"\n    default_realm = A.TEST\n"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if settings, err := readSettings(path); err != nil || settings.LibDefaults.DefaultRealm != "A.TEST" {
		t.Errorf("got %+v, %v", settings, err)
	}
}
