package hadoop

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/spnego"
)

// Kerberos is a way to log in: by a keytab, or else by the ticket that kinit left.
type Kerberos struct {
	// Keytab is a path. Principal picks one of its entries, and the default is the first.
	Keytab, Principal string

	mu      sync.Mutex
	session *client.Client
}

// User is the first part of the principal's name, which is Hadoop's name for it by default.
func (k *Kerberos) User() (string, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := k.open(); err != nil {
		return "", err
	}
	return k.session.Credentials.CName().NameString[0], nil
}

func (k *Kerberos) sign(request *http.Request) (err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	// The second try sees a ticket that kinit has renewed since.
	for range 2 {
		if err = k.open(); err != nil {
			return err
		}
		if err = spnego.SetSPNEGOHeader(k.session, request, ""); err == nil {
			return nil
		}
		k.session.Destroy()
		k.session = nil
	}
	mend := "run kinit"
	if k.Keytab != "" {
		mend = "check " + k.Keytab
	}
	return fmt.Errorf("no Kerberos ticket for HTTP/%s is to be had; %s: %w", request.URL.Hostname(), mend, err)
}

// open reads files alone.
func (k *Kerberos) open() error {
	if k.session != nil {
		return nil
	}
	path := cmp.Or(os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf")
	settings, err := readSettings(path)
	if err != nil {
		return fmt.Errorf("reading Kerberos's settings in %s: %w", path, err)
	}
	var session *client.Client
	if k.Keytab != "" {
		session, err = k.fromKeytab(settings)
	} else {
		session, err = fromCache(settings)
	}
	if err == nil {
		k.session = session
	}
	return err
}

// The library does not read this setting, and refuses the value "fallback" that Red Hat ships.
var canonicalize = regexp.MustCompile(`(?im)^\s*dns_canonicalize_hostname\s*=.*`)

func readSettings(path string) (*config.Config, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	settings, err := config.NewFromString(canonicalize.ReplaceAllString(string(text), ""))
	if _, minor := errors.AsType[config.UnsupportedDirective](err); minor {
		err = nil
	}
	return settings, err
}

func (k *Kerberos) fromKeytab(settings *config.Config) (*client.Client, error) {
	data, err := os.ReadFile(k.Keytab)
	if err != nil {
		return nil, fmt.Errorf("reading the keytab: %w", err)
	}
	keys := keytab.New()
	// The library's error would quote the keys.
	if keys.Unmarshal(data) != nil || len(keys.Entries) == 0 {
		return nil, fmt.Errorf("%s is not a keytab", k.Keytab)
	}
	name, realm, _ := strings.Cut(k.Principal, "@")
	for _, entry := range keys.Entries {
		found := strings.Join(entry.Principal.Components, "/")
		if cmp.Or(name, found) == found && strings.EqualFold(cmp.Or(realm, entry.Principal.Realm), entry.Principal.Realm) {
			return client.NewWithKeytab(found, entry.Principal.Realm, keys, settings, client.DisablePAFXFAST(true)), nil
		}
	}
	return nil, fmt.Errorf("%s has no key for %s", k.Keytab, k.Principal)
}

func fromCache(settings *config.Config) (*client.Client, error) {
	path := strings.TrimPrefix(cmp.Or(os.Getenv("KRB5CCNAME"), fmt.Sprintf("/tmp/krb5cc_%d", os.Getuid())), "FILE:")
	cache, err := loadCache(path)
	if err != nil {
		return nil, fmt.Errorf("there is no Kerberos ticket in %s; run kinit with KRB5CCNAME set to a FILE: cache, or set a keytab: %w", path, err)
	}
	return client.NewFromCCache(cache, settings, client.DisablePAFXFAST(true))
}

func loadCache(path string) (cache *credentials.CCache, err error) {
	// The library reads past the end of a file that is empty or cut short.
	defer func() {
		if recover() != nil {
			err = errors.New("it is not a whole ticket cache")
		}
	}()
	return credentials.LoadCCache(path)
}
