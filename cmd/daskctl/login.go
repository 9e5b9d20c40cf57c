package main

import (
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/daskform/terraform-provider-dask/internal/backend/batch/dialect"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/shell"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

func loginCommand() *cobra.Command {
	var idle string
	command := &cobra.Command{
		Use:   "login [USER@]HOST[:PORT] | ID",
		Short: "Open one SSH connection, with any password or second factor, for Terraform and daskctl to share",
		Args:  arguments(1),
		RunE: func(command *cobra.Command, args []string) error {
			limit, err := spec.Duration(idle).Parse()
			if err != nil {
				return fmt.Errorf("--idle: %w", err)
			}
			ssh, err := loginNode(args[0])
			if err != nil {
				return err
			}
			// To ssh, no time at all would mean for ever.
			cmd, err := ssh.Login(max(limit, time.Second))
			if err != nil {
				return err
			}
			cmd.Stdin, cmd.Stderr = os.Stdin, os.Stderr
			if err := cmd.Run(); err != nil {
				return fmt.Errorf("ssh to %s: %w", ssh, err)
			}
			fmt.Fprintf(command.OutOrStdout(), "Logged in to %s, until daskctl logout or %s without use.\n", ssh, idle)
			return nil
		},
	}
	command.Flags().StringVar(&idle, "idle", "12h", "how long the connection stays open without use")
	return command
}

func logoutCommand() *cobra.Command {
	return &cobra.Command{
		Use: "logout [USER@]HOST[:PORT] | ID", Short: "Close the connection that login opened", Args: arguments(1),
		RunE: func(_ *cobra.Command, args []string) error {
			ssh, err := loginNode(args[0])
			if err != nil {
				return err
			}
			if output, err := ssh.Logout().CombinedOutput(); err != nil {
				return fmt.Errorf("there is no shared connection to %s: %s", ssh, strings.TrimSpace(string(output)))
			}
			return nil
		},
	}
}

func loginNode(text string) (shell.SSH, error) {
	text = strings.TrimSpace(text)
	if !strings.Contains(text, "://") {
		text = "ssh://" + text
	}
	parsed, err := url.Parse(text)
	if err != nil {
		return shell.SSH{}, err
	}
	if parsed.Host == "" || parsed.Scheme != "ssh" && dialect.All[parsed.Scheme] == nil {
		return shell.SSH{}, fmt.Errorf("%s names no login node", text)
	}
	return shell.FromURL(parsed)
}
