package spec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// EnvironmentDir is where a container has its environment's archive unpacked.
const EnvironmentDir = "environment"

// YARNCluster is a cluster's settings on YARN. A source is a path on the machine that applies, or starts with hdfs:///.
type YARNCluster struct {
	Queue      string    `json:"queue,omitempty"`
	NodeLabel  string    `json:"node_label,omitempty"`
	HeadCores  int       `json:"head_cores,omitempty"`
	HeadMemory Size      `json:"head_memory,omitempty"`
	PortRange  PortRange `json:"port_range,omitempty"`
	// Environment and Keytab are sources. Files and Archives are sources by their names in a container.
	Environment string            `json:"environment,omitempty"`
	Keytab      string            `json:"keytab,omitempty"`
	Files       map[string]string `json:"files,omitempty"`
	Archives    map[string]string `json:"archives,omitempty"`
}

// YARNPool is a pool's settings on YARN.
type YARNPool struct {
	NodeLabel string `json:"node_label,omitempty"`
}

// Shipment is a file that YARN puts in containers.
type Shipment struct {
	// Attribute is the setting that it comes from.
	Attribute, Name, Source string
	Archive                 bool
}

// KeytabName is that of a keytab in the head's container. Replicas do not get it.
const KeytabName = "daskd.keytab"

// Shipments lists the cluster's files in a stable order.
func (c *Cluster) Shipments() (all []Shipment) {
	y := cmp.Or(c.YARN, &YARNCluster{})
	if y.Environment != "" {
		all = append(all, Shipment{"yarn.environment", EnvironmentDir, strings.TrimSpace(y.Environment), true})
	}
	if y.Keytab != "" {
		all = append(all, Shipment{"yarn.keytab", KeytabName, strings.TrimSpace(y.Keytab), false})
	}
	for _, name := range slices.Sorted(maps.Keys(y.Files)) {
		all = append(all, Shipment{"yarn.files", name, strings.TrimSpace(y.Files[name]), false})
	}
	for _, name := range slices.Sorted(maps.Keys(y.Archives)) {
		all = append(all, Shipment{"yarn.archives", name, strings.TrimSpace(y.Archives[name]), true})
	}
	return all
}

// OnHDFS returns the path of a source that is there already.
func (s Shipment) OnHDFS() (string, bool) {
	scheme, rest, isURL := strings.Cut(s.Source, "://")
	return path.Clean(rest), isURL && strings.EqualFold(scheme, "hdfs")
}

// archiveTypes are the endings by which YARN knows how to unpack a file.
var archiveTypes = []string{".tar.gz", ".tgz", ".tar", ".zip", ".jar"}

// ArchiveType is the ending that an archive's name must keep.
func (s Shipment) ArchiveType() string {
	for _, ending := range archiveTypes {
		if s.Archive && strings.HasSuffix(strings.ToLower(s.Source), ending) {
			return ending
		}
	}
	return ""
}

// OnYARN returns the cluster's settings, with defaults filled in and one spelling for each value.
// It leaves out the sources, for which FilesDigest stands.
func (c *Cluster) OnYARN() YARNCluster {
	y := cmp.Or(c.YARN, &YARNCluster{})
	return YARNCluster{
		Queue: strings.TrimSpace(y.Queue), NodeLabel: strings.TrimSpace(y.NodeLabel), HeadCores: max(1, y.HeadCores),
		HeadMemory: cmp.Or(y.HeadMemory, DefaultHeadMemory).respelled(), PortRange: y.PortRange.respelled(),
	}
}

// ApplicationRevision changes when a cluster on YARN needs a new application, and so new containers.
func (c *Cluster) ApplicationRevision() string {
	return Digest(c.OnYARN(), c.FilesDigest, c.RuntimeVersion)
}

// OnYARN returns the pool's settings with one spelling for each value.
func (p *Pool) OnYARN() YARNPool {
	return YARNPool{NodeLabel: strings.TrimSpace(cmp.Or(p.YARN, &YARNPool{}).NodeLabel)}
}

var (
	nodeLabelPattern = regexp.MustCompile(`^([0-9A-Za-z][0-9A-Za-z_-]*)?$`)
	// YARN writes these names into a shell script.
	shipmentPattern = regexp.MustCompile(`^[A-Za-z0-9_.][A-Za-z0-9_.+-]*$`)
	// takenNames are those that YARN or daskd use in a container's folder.
	takenNames = regexp.MustCompile(`^(\.+|environment|tmp|sysfs|daskd.*|container_tokens|launch_container\.sh|default_container_executor.*)$`)
)

func checkNodeLabel(label string) error {
	if !nodeLabelPattern.MatchString(strings.TrimSpace(label)) {
		return fmt.Errorf("%q is not a node label; give one label, of letters, digits, hyphens and underscores", label)
	}
	return nil
}

func (c *Cluster) validateYARN(f *faults) {
	y := c.YARN
	if strings.ContainsFunc(strings.TrimSpace(y.Queue), unicode.IsControl) {
		f.check("yarn.queue", fmt.Errorf("%q holds a newline or another control character; remove it", y.Queue))
	}
	f.check("yarn.node_label", checkNodeLabel(y.NodeLabel))
	f.check("yarn.head_cores", checkRange(y.HeadCores, 0, maxCores))
	f.check("yarn.head_memory", checkHeadMemory(y.HeadMemory))
	f.check("yarn.port_range", y.PortRange.checkForHead())
	names := map[string]bool{}
	for _, s := range c.Shipments() {
		switch {
		case names[s.Name]:
			f.check(s.Attribute, fmt.Errorf("two files are named %q; rename one", s.Name))
		case !shipmentPattern.MatchString(s.Name):
			f.check(s.Attribute, fmt.Errorf("%q cannot be a name in a container; use letters, digits, dots, hyphens and underscores", s.Name))
		case takenNames.MatchString(s.Name) && (s.Attribute == "yarn.files" || s.Attribute == "yarn.archives"):
			f.check(s.Attribute, fmt.Errorf("a container has its own %q; choose another name", s.Name))
		}
		names[s.Name] = true
		f.check(s.Attribute, s.checkSource())
	}
}

func (s Shipment) checkSource() error {
	onHDFS, isHDFS := s.OnHDFS()
	switch {
	case s.Source == "":
		return errors.New("a path is empty")
	case isHDFS && !path.IsAbs(onHDFS):
		return fmt.Errorf(`%q names a host, and only the default file system is used; write it like "hdfs:///envs/dask.tar.gz"`, s.Source)
	case !isHDFS && strings.Contains(s.Source, "://"):
		return fmt.Errorf("%q is neither a path on this machine nor one that starts with hdfs:///; "+
			"for an environment that is installed on the nodes, set python to its interpreter", s.Source)
	case s.Archive && s.ArchiveType() == "":
		return fmt.Errorf("%q is not an archive that YARN unpacks; its name must end in one of %s", s.Source, strings.Join(archiveTypes, " "))
	}
	return nil
}
