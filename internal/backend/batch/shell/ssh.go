package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// ConfigVariable names the file that ssh reads in place of the user's own.
const ConfigVariable = "DASK_SSH_CONFIG"

// SSH is a way to a login node. All that it leaves out comes from ssh's config.
type SSH struct {
	Host       string `json:"host"`
	User       string `json:"user"`
	Port       int    `json:"port"`
	ConfigFile string `json:"config_file"`
}

var (
	hostPattern = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)
	userPattern = regexp.MustCompile(`^([A-Za-z0-9_][A-Za-z0-9_.@+-]*)?$`)
)

// Check refuses what ssh could take for an option, or pass to a shell.
func (s SSH) Check() error {
	switch {
	case !hostPattern.MatchString(s.Host) && net.ParseIP(s.Host) == nil:
		return fmt.Errorf("%q is not a host; give its name or address alone, and set user and port apart", s.Host)
	case !userPattern.MatchString(s.User):
		return fmt.Errorf("%q is not a user's name", s.User)
	case s.Port < 0 || s.Port > 65535:
		return fmt.Errorf("%d is not a port", s.Port)
	}
	return nil
}

// FromURL reads the part of a URL that AddTo writes.
func FromURL(u *url.URL) (SSH, error) {
	port, _ := strconv.Atoi(u.Port()) // a URL's port is digits, or empty
	s := SSH{Host: u.Hostname(), User: u.User.Username(), Port: port}
	return s, s.Check()
}

// AddTo puts the user, host and port in a URL.
func (s SSH) AddTo(u *url.URL) {
	u.Host = strings.TrimSuffix(net.JoinHostPort(s.Host, strconv.Itoa(s.Port)), ":0")
	if s.User != "" {
		u.User = url.User(s.User)
	}
}

// String is [USER@]HOST[:PORT], as daskctl login takes it.
func (s SSH) String() string {
	var u url.URL
	s.AddTo(&u)
	return strings.TrimPrefix(u.String(), "//")
}

func (s SSH) configFile() string {
	return backend.ExpandHome(cmp.Or(s.ConfigFile, os.Getenv(ConfigVariable)))
}

// socket is that of the shared connection. Its name is short, since its whole path is limited to about 90 bytes.
func (s SSH) socket() string {
	home, _ := os.UserHomeDir() // with none, ssh says which path it cannot use
	return filepath.Join(home, ".ssh", "daskctl-"+spec.Digest(s.User, s.Host, s.Port))
}

func (s SSH) command(config string, shared bool, options []string, remote ...string) *exec.Cmd {
	args := []string{"-T", "-a", "-x", "-oClearAllForwardings=yes", "-oRemoteCommand=none", "-oServerAliveInterval=15"}
	if config != "" {
		args = append(args, "-F", config)
	}
	if shared {
		args = append(args, "-S", strings.ReplaceAll(s.socket(), "%", "%%"))
	}
	if s.User != "" {
		args = append(args, "-l", s.User)
	}
	if s.Port != 0 {
		args = append(args, "-p", strconv.Itoa(s.Port))
	}
	return exec.Command("ssh", slices.Concat(args, options, []string{"--", s.Host}, remote)...)
}

// unattended is a config and not options, since only a config is passed on to jump hosts.
// They would otherwise be sent empty passwords, for which sites lock an account.
const unattended = "BatchMode yes\nStrictHostKeyChecking yes\nControlMaster no\nConnectTimeout 20\n"

// writeUnattended writes that config, ahead of those that ssh would have read.
func (s SSH) writeUnattended() (path string, err error) {
	included := `~/.ssh/config /etc/ssh/ssh_config`
	if own := s.configFile(); own != "" {
		if own, err = filepath.Abs(own); err == nil {
			_, err = os.Stat(own)
		}
		if included = `"` + filepath.ToSlash(own) + `"`; err != nil {
			return "", fmt.Errorf("the SSH config: %w", err)
		}
	}
	file, err := os.CreateTemp("", "dask-ssh-")
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(unattended + "Include " + included + "\n")
	return file.Name(), errors.Join(err, file.Close())
}

// Open starts a login shell there. It never prompts. It uses the connection
// that Login left, or else any that the user's own config shares.
func (s SSH) Open(ctx context.Context) (*Shell, error) {
	config, err := s.writeUnattended()
	if err != nil {
		return nil, err
	}
	defer os.Remove(config)
	_, err = os.Stat(s.socket())
	return start(ctx, s.command(config, err == nil, nil, "bash -lc '"+loginScript+"'"), s.explain)
}

func (s SSH) explain(complaint string) error {
	login := "daskctl login " + s.String()
	if s.ConfigFile != "" {
		login = fmt.Sprintf("%s=%q %s", ConfigVariable, s.ConfigFile, login)
	}
	switch {
	case strings.Contains(complaint, "Host key verification failed"):
		complaint += "\nIf the host is new to you, compare its key with the one that the site publishes, by running:\n  " + login
	case strings.Contains(complaint, "Permission denied (") || strings.Contains(complaint, "authentication failures"):
		complaint += "\nIf the site asks for a password or a second factor, open a shared connection first:\n  " + login
	}
	return fmt.Errorf("ssh to %s ended: %s", s, complaint)
}

// Login is the command that asks the user what it must, and leaves a shared connection until that has idled for a time.
func (s SSH) Login(idle time.Duration) (*exec.Cmd, error) {
	options := []string{"-oControlMaster=auto", fmt.Sprintf("-oControlPersist=%d", int(idle.Seconds())), "-oStrictHostKeyChecking=ask", "-oBatchMode=no"}
	return s.command(s.configFile(), true, options, "true"), os.MkdirAll(filepath.Dir(s.socket()), 0o700)
}

// Logout is the command that ends the shared connection.
func (s SSH) Logout() *exec.Cmd { return s.command(s.configFile(), true, []string{"-O", "exit"}) }
