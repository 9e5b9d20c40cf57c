// Package yarn runs each cluster as one application of Hadoop YARN. This is the side of the
// provider and daskctl, which needs only HTTP. Package inside is what runs in containers.
package yarn

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/user"
	"path"
	"strings"
	"unicode"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/hadoop"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/staging"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// The variables that stand in for settings, for daskctl too.
const (
	UserVariable   = "HADOOP_USER_NAME"
	KeytabVariable = "KRB5_CLIENT_KTNAME"
	CAVariable     = hadoop.CAVariable
)

// Config is a provider block.
type Config struct {
	ResourceManager string `json:"resource_manager"`
	WebHDFS         string `json:"webhdfs"`
	User            string `json:"user"`
	StagingDir      string `json:"staging_dir"`
	ConfDir         string `json:"conf_dir"`
	CAFile          string `json:"ca_file"`
	Keytab          string `json:"keytab"`
	Principal       string `json:"principal"`
}

// Open reads files, and makes no call. runtime is the daskd that the caller can deliver, if any.
func (c Config) Open(runtime backend.Runtime) (backend.Site, error) {
	for _, text := range []*string{&c.ResourceManager, &c.WebHDFS, &c.User, &c.StagingDir, &c.ConfDir, &c.CAFile, &c.Keytab, &c.Principal} {
		*text = strings.TrimSpace(*text)
	}
	c.ConfDir, c.CAFile, c.Keytab = backend.ExpandHome(c.ConfDir), backend.ExpandHome(c.CAFile), backend.ExpandHome(c.Keytab)
	s := &site{runtime: runtime}
	var err error
	if s.conf, err = c.readConf(); err != nil {
		return nil, err
	}
	managers, err := addresses("resource_manager", c.ResourceManager, hadoop.ResourceManager, s.conf.ResourceManagers)
	if err != nil {
		return nil, err
	}
	if s.access.NameNodes, err = addresses("webhdfs", c.WebHDFS, hadoop.NameNode, s.conf.NameNodes); err != nil {
		return nil, err
	}
	kerberos := &hadoop.Kerberos{Keytab: cmp.Or(c.Keytab, strings.TrimPrefix(os.Getenv(KeytabVariable), "FILE:")), Principal: c.Principal}
	if s.access.User, err = c.user(kerberos, s.conf); err != nil {
		return nil, err
	}
	if s.access.Path, err = stagingDir(cmp.Or(c.StagingDir, "/user/"+s.access.User+"/.dask")); err != nil {
		return nil, err
	}
	if file := cmp.Or(c.CAFile, os.Getenv(CAVariable)); file != "" {
		if s.access.Authority, err = os.ReadFile(file); err != nil {
			return nil, fmt.Errorf("ca_file: %w", err)
		}
	}
	client, err := hadoop.NewClient(s.access.User, s.access.Authority)
	if err != nil {
		return nil, fmt.Errorf("ca_file: %w", err)
	}
	client.Kerberos = kerberos
	s.yarn, s.hdfs, s.url = client.YARN(managers), client.HDFS(s.access.NameNodes), siteURL(managers, s.access)
	return s, nil
}

// readConf leaves the variable alone when both addresses are given, since it may be that of another Hadoop.
func (c Config) readConf() (hadoop.Conf, error) {
	dir, source := c.ConfDir, "conf_dir"
	if dir == "" {
		if c.ResourceManager != "" && c.WebHDFS != "" {
			return hadoop.Conf{}, nil
		}
		if dir, source = os.Getenv(hadoop.ConfVariable), hadoop.ConfVariable; dir == "" {
			return nil, fmt.Errorf("set both resource_manager and webhdfs, or %s to the folder of Hadoop's settings", source)
		}
	}
	conf, err := hadoop.ReadConf(dir)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	return conf, nil
}

func addresses(attribute, given string, role hadoop.Role, configured func() ([]string, error)) ([]string, error) {
	if given == "" {
		found, err := configured()
		if err != nil {
			return nil, fmt.Errorf("set %s, since in Hadoop's settings %w", attribute, err)
		}
		given = strings.Join(found, ",")
	}
	list, err := role.Addresses(given)
	if err == nil && len(list) == 0 {
		err = errors.New("it has no address")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", attribute, err)
	}
	return list, nil
}

func (c Config) user(kerberos *hadoop.Kerberos, conf hadoop.Conf) (name string, err error) {
	switch {
	case c.User != "":
		name = c.User
	case c.Keytab != "" || conf.UsesKerberos():
		name, err = kerberos.User()
	case os.Getenv(UserVariable) != "":
		name = os.Getenv(UserVariable)
	default:
		var account *user.User
		if account, err = user.Current(); err == nil {
			name = account.Username[strings.LastIndex(account.Username, `\`)+1:]
		}
	}
	if strings.ContainsFunc(name, func(r rune) bool { return r == '/' || r == '@' || unicode.IsSpace(r) }) {
		return "", fmt.Errorf(`user: %q is not Hadoop's short name for a user, such as "ada"`, name)
	}
	return name, err
}

func stagingDir(written string) (string, error) {
	dir := written
	if onHDFS, isURL := (spec.Shipment{Source: written}).OnHDFS(); isURL {
		dir = onHDFS
	}
	if dir = path.Clean(dir); !path.IsAbs(dir) || dir == "/" || strings.ContainsFunc(dir, func(r rune) bool { return r == ':' || unicode.IsControl(r) }) {
		return "", fmt.Errorf(`staging_dir: %q is not the whole path of a folder on the default file system, such as "/user/ada/.dask"`, written)
	}
	return dir, nil
}

// In an id, an address has no slashes, and plain HTTP no scheme.
var shorten = strings.NewReplacer("http://", "", "https://", "https:")

func siteURL(managers []string, access staging.Access) string {
	parts := []string{"", access.User, shorten.Replace(strings.Join(managers, ",")), shorten.Replace(strings.Join(access.NameNodes, ","))}
	return (&url.URL{Scheme: spec.YARN, Path: strings.Join(parts, "/") + access.Path}).String()
}

// Open returns the site that a URL names, for a caller that has no daskd to deliver.
func Open(backendURL *url.URL) (backend.Site, error) {
	parts := strings.SplitN(backendURL.Path, "/", 5)
	if backendURL.Host != "" || len(parts) != 5 {
		return nil, errors.New("a YARN id starts with yarn:///USER/RESOURCE_MANAGERS/NAME_NODES/STAGING_DIR")
	}
	lengthen := strings.NewReplacer("https:", "https://").Replace
	return Config{User: parts[1], ResourceManager: lengthen(parts[2]), WebHDFS: lengthen(parts[3]), StagingDir: "/" + parts[4]}.Open(backend.Runtime{})
}
