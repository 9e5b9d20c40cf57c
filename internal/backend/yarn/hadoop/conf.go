package hadoop

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/net/html/charset"
)

// ConfVariable names the folder of Hadoop's own settings.
const ConfVariable = "HADOOP_CONF_DIR"

// Conf is Hadoop's settings, by name.
type Conf map[string]string

// As in Hadoop, these bound how deep includes and variables go.
const maxIncludes, maxExpansions = 10, 20

type confElement struct {
	XMLName  xml.Name
	Href     string        `xml:"href,attr"`
	Name     string        `xml:"name"`
	Value    string        `xml:"value"`
	Children []confElement `xml:",any"`
}

// ReadConf reads the site's files in a folder.
func ReadConf(dir string) (Conf, error) {
	conf, found := Conf{}, false
	for _, name := range []string{"core-site.xml", "hdfs-site.xml", "yarn-site.xml"} {
		path := filepath.Join(dir, name)
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := conf.read(path, 0); err != nil {
			return nil, err
		}
		found = true
	}
	if !found {
		return nil, fmt.Errorf("%s has no core-site.xml, hdfs-site.xml or yarn-site.xml", dir)
	}
	return conf, nil
}

func (c Conf) read(path string, depth int) error {
	if depth > maxIncludes {
		return fmt.Errorf("%s is included more than %d files deep", path, maxIncludes)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var root confElement
	decoder := xml.NewDecoder(file)
	decoder.CharsetReader = charset.NewReaderLabel
	if err := decoder.Decode(&root); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return c.add(root, filepath.Dir(path), depth)
}

func (c Conf) add(e confElement, dir string, depth int) error {
	switch e.XMLName.Local {
	case "property":
		c[strings.TrimSpace(e.Name)] = strings.TrimSpace(e.Value)
		return nil
	case "include":
		path := strings.TrimPrefix(e.Href, "file://")
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		// The only child that an include can have is its fallback.
		if err := c.read(path, depth+1); !errors.Is(err, fs.ErrNotExist) || len(e.Children) == 0 {
			return err
		}
	}
	for _, child := range e.Children {
		if err := c.add(child, dir, depth); err != nil {
			return err
		}
	}
	return nil
}

var confVariable = regexp.MustCompile(`\$\{[^}$ ]+\}`)

// Get returns a setting, with the settings and environment variables that it names filled in.
func (c Conf) Get(name string) string {
	value := c[name]
	for range maxExpansions {
		reference := confVariable.FindString(value)
		if reference == "" {
			break
		}
		inner := reference[2 : len(reference)-1]
		replacement := c[inner]
		if variable, isEnv := strings.CutPrefix(inner, "env."); isEnv {
			variable, fallback, _ := strings.Cut(variable, "-")
			replacement = cmp.Or(os.Getenv(strings.TrimSuffix(variable, ":")), fallback)
		}
		value = strings.Replace(value, reference, replacement, 1)
	}
	return value
}

func split(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(", \t\r\n", r) })
}

// UsesKerberos reports whether the site is a secure one.
func (c Conf) UsesKerberos() bool {
	return strings.EqualFold(c.Get("hadoop.security.authentication"), "kerberos")
}

// address is a setting's host and port. Where it names no host, or all of a server's addresses, host stands in.
func (c Conf) address(name, host, port string) (string, error) {
	given := url.URL{Host: c.Get(name)}
	if set := given.Hostname(); set != "" && set != "0.0.0.0" {
		host = set
	}
	if host == "" || host == "0.0.0.0" {
		return "", fmt.Errorf("%s names no host", name)
	}
	return net.JoinHostPort(host, cmp.Or(given.Port(), port)), nil
}

// managers returns one kind of address of each ResourceManager.
func (c Conf) managers(kind, prefix, port string) (addresses []string, err error) {
	suffixes := []string{""}
	if ids := split(c.Get("yarn.resourcemanager.ha.rm-ids")); len(ids) > 0 && strings.EqualFold(c.Get("yarn.resourcemanager.ha.enabled"), "true") {
		suffixes = strings.Fields("." + strings.Join(ids, " ."))
	}
	for _, id := range suffixes {
		main := url.URL{Host: c.Get("yarn.resourcemanager.address" + id)}
		address, err := c.address("yarn.resourcemanager."+kind+id, cmp.Or(c.Get("yarn.resourcemanager.hostname"+id), main.Hostname()), port)
		if err != nil {
			return nil, err
		}
		addresses = append(addresses, prefix+address)
	}
	return addresses, nil
}

// ResourceManagers are their web addresses.
func (c Conf) ResourceManagers() ([]string, error) {
	if strings.EqualFold(c.Get("yarn.http.policy"), "HTTPS_ONLY") {
		return c.managers("webapp.https.address", "https://", ResourceManager.tlsPort)
	}
	return c.managers("webapp.address", "http://", ResourceManager.port)
}

// Schedulers are the addresses at which a master finds the ResourceManagers.
func (c Conf) Schedulers() ([]string, error) { return c.managers("scheduler.address", "", "8030") }

func (c Conf) defaultHDFS() (*url.URL, error) {
	text := cmp.Or(c.Get("fs.defaultFS"), c.Get("fs.default.name"))
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "hdfs" || parsed.Host == "" {
		return nil, fmt.Errorf("fs.defaultFS is %q, which is not an HDFS", text)
	}
	return parsed, nil
}

// NameNodes are the web addresses of those of the default file system.
func (c Conf) NameNodes() (addresses []string, err error) {
	hdfs, err := c.defaultHDFS()
	if err != nil {
		return nil, err
	}
	kind, prefix, port := "http-address", "http://", NameNode.port
	if strings.EqualFold(c.Get("dfs.http.policy"), "HTTPS_ONLY") {
		kind, prefix, port = "https-address", "https://", NameNode.tlsPort
	}
	suffixes := []string{""}
	if ids := split(c.Get("dfs.ha.namenodes." + hdfs.Host)); len(ids) > 0 {
		service := "." + hdfs.Host + "."
		suffixes = strings.Fields(service + strings.Join(ids, " "+service))
	}
	for _, id := range suffixes {
		main := url.URL{Host: c.Get("dfs.namenode.rpc-address" + id)}
		address, err := c.address("dfs.namenode."+kind+id, cmp.Or(main.Hostname(), hdfs.Hostname()), port)
		if err != nil {
			return nil, err
		}
		addresses = append(addresses, prefix+address)
	}
	return addresses, nil
}

// TokenService is the name under which Hadoop's clients look for a token of the default file system.
func (c Conf) TokenService() (string, error) {
	hdfs, err := c.defaultHDFS()
	if err != nil {
		return "", err
	}
	if c.Get("dfs.ha.namenodes."+hdfs.Host) != "" {
		return "ha-hdfs:" + hdfs.Host, nil
	}
	address := net.JoinHostPort(strings.ToLower(hdfs.Hostname()), cmp.Or(hdfs.Port(), "8020"))
	if strings.EqualFold(c.Get("hadoop.security.token.service.use_ip"), "false") {
		return address, nil
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	return resolved.String(), err
}
