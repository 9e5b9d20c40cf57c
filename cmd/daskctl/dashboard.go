package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"
)

var errNoDashboard = errors.New("its daskd is older than the dashboard; restart it with a newer runtime_version")

func dashboardCommand() *cobra.Command {
	var port int
	var tokenFile string
	var noBrowser bool
	command := &cobra.Command{
		Use:   "dashboard ID",
		Short: "Until interrupted, serve the cluster's dashboard and metrics on this machine, behind a token",
		Args:  arguments(1),
		RunE: func(command *cobra.Command, args []string) error {
			ctx, stop := untilInterrupted(command.Context())
			defer stop()
			_, cluster, err := find(ctx, args[0])
			if err != nil {
				return err
			}
			// A dead head is no error: its log is still to be seen, and an apply may bring it back.
			if _, err := cluster.Access(ctx); err != nil {
				return err
			}
			token, err := loadToken(tokenFile)
			if err != nil {
				return err
			}
			link, closeGateway, err := serveGateway(cluster, port, token)
			if err != nil {
				return err
			}
			fmt.Fprintf(command.OutOrStdout(), "%s\nThat is the dashboard of cluster %q. Press Ctrl-C to end.\n", link, cluster.Name)
			if !noBrowser && isTerminal(os.Stdout) {
				defer openBrowser(link)()
			}
			<-ctx.Done()
			return closeGateway()
		},
	}
	command.Flags().IntVar(&port, "port", 0, "the port on 127.0.0.1 (default a free one)")
	command.Flags().StringVar(&tokenFile, "token-file", "", "keep the token in this file, so that it outlasts the command")
	command.Flags().BoolVar(&noBrowser, "no-browser", false, "only print the link")
	return command
}

var soundToken = regexp.MustCompile(`^[\w-]{16,200}$`)

// loadToken makes the file if there is none.
func loadToken(path string) (string, error) {
	token := rand.Text()
	if path == "" {
		return token, nil
	}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return token, os.WriteFile(path, []byte(token+"\n"), 0o600)
	}
	if info, statErr := os.Stat(path); statErr == nil && info.Mode()&0o004 != 0 && runtime.GOOS != "windows" {
		return "", fmt.Errorf("every user can read %s; run chmod o-r on it", path)
	}
	if token = strings.TrimSpace(string(text)); err == nil && !soundToken.MatchString(token) {
		err = fmt.Errorf("%s must hold 16 to 200 letters, digits, hyphens and underscores; remove it for a new token", path)
	}
	return token, err
}

// openBrowser goes by way of a private file, since any user can read a command line.
// If it fails, as with no desktop, the printed link still serves.
func openBrowser(link string) (tidy func()) {
	dir, err := os.MkdirTemp("", "daskctl-")
	if err != nil {
		return func() {}
	}
	page := filepath.Join(dir, "dashboard.html")
	if os.WriteFile(page, fmt.Appendf(nil, `<meta http-equiv="refresh" content="0; url=%s">`, link), 0o600) == nil {
		browser.Stdout, browser.Stderr = nil, nil
		go func() { _ = browser.OpenFile(page) }()
	}
	return func() { _ = os.RemoveAll(dir) }
}
