package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/adapters/hosts"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/adapters/install"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/cmdline"
)

type installFlags struct {
	host *hosts.Host
	hook cmdline.HookFlags
	// passed holds the flags of hook alone.
	passed *pflag.FlagSet

	file, program           string
	project, dryRun, remove bool
}

func newInstallCommand() *cobra.Command {
	f := installFlags{passed: pflag.NewFlagSet("hook", pflag.ContinueOnError)}
	cmd := &cobra.Command{
		Use:   "install " + strings.Join(hosts.Names(), "|"),
		Short: "Add the hook to a coding agent's settings",
		Long: "Add `hookrail hook` to a coding agent's settings, or update it there. All else in the file is kept.\n" +
			"The flags of hook are written into its command, except those that hold a secret.",
		Example: `  hookrail install claude-code --dry-run
  hookrail install codex --nats nats://hooks.internal:4222 --creds ~/bo.creds --tenant acme
  hookrail install gemini --remove`,
		ValidArgs: hosts.Names(),
		Args: func(_ *cobra.Command, args []string) (err error) {
			f.host, err = hosts.Named(strings.Join(args, " "))
			return err
		},
		RunE: f.install,
	}
	f.hook.Register(f.passed)
	flags := cmd.Flags()
	flags.AddFlagSet(f.passed)
	flags.BoolVar(&f.dryRun, "dry-run", false, "show the change, and make none")
	flags.BoolVar(&f.remove, "remove", false, "take the hook out")
	flags.BoolVar(&f.project, "project", false, "edit the settings of the project in this folder, not the user's")
	flags.StringVar(&f.file, "file", "", "edit this settings `FILE`")
	flags.StringVar(&f.program, "program", "", "`NAME` or path by which the host starts hookrail (default: the path of hookrail-hook if it is beside this binary, else of this binary; hookrail with --project)")
	cmd.MarkFlagsMutuallyExclusive("project", "file")
	return cmd
}

func (f *installFlags) install(cmd *cobra.Command, _ []string) error {
	change, notes, err := f.plan()
	if err != nil {
		return err
	}
	path := printable(change.Path)
	switch {
	case change.IsEmpty() && f.remove:
		cmd.Printf("The hook is not in %s.\n", path)
	case change.IsEmpty():
		cmd.Printf("The hook is already in %s.\n", path)
	case f.dryRun:
		changes := strings.NewReplacer("\r\n", "\n", "\t", "    ").Replace(string(diff.Diff(path, change.Before, path, change.After)))
		cmd.Print(cmdline.PrintableLines(changes))
	default:
		if err := change.Apply(); err != nil {
			return err
		}
		if f.remove {
			cmd.Printf("Took the hook out of %s.\n", path)
		} else {
			cmd.Printf("Put the hook in %s. Calls are now denied while Hookrail cannot be reached.\n%s\n", path, f.host.Settings.NextStep)
		}
	}
	for _, note := range append(notes, change.Warnings...) {
		fmt.Fprintln(os.Stderr, "hookrail: warning:", note)
	}
	return nil
}

func (f *installFlags) plan() (change install.Change, notes []string, err error) {
	path := f.file
	if path == "" {
		if path, err = f.host.Settings.Path(f.project); err != nil {
			return change, nil, err
		}
	}
	hook := install.Hook{Host: f.host, Deadline: f.hook.Timeout + f.hook.Wait}
	if hook.Program, err = f.programName(); err != nil {
		return change, nil, err
	}
	if f.remove {
		change, err = install.Remove(path, hook)
		return change, nil, err
	}
	if hook.Flags, notes, err = f.hookArguments(); err != nil {
		return change, nil, err
	}
	if _, err := exec.LookPath(hook.Program); err != nil {
		notes = append(notes, printable(hook.Program)+" cannot be started from here; make sure that the host can start it")
	}
	change, err = install.Add(path, hook)
	return change, notes, err
}

// programName prefers the path on PATH, which a package manager keeps across upgrades,
// and hookrail-hook if it is in the same folder, as it starts sooner.
func (f *installFlags) programName() (string, error) {
	switch {
	case f.program != "":
		return f.program, nil
	case f.project:
		return "hookrail", nil
	}
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	if found, err := exec.LookPath("hookrail"); err == nil {
		a, _ := os.Stat(found)
		b, _ := os.Stat(self)
		if os.SameFile(a, b) {
			self = found
		}
	}
	if small, err := exec.LookPath(filepath.Join(filepath.Dir(self), "hookrail-hook")); err == nil {
		return small, nil
	}
	return self, nil
}

// hookArguments always gives both limits, so that no variable can lift them past the host's timeout.
func (f *installFlags) hookArguments() (args, notes []string, err error) {
	run, err := f.hook.Run()
	if err != nil {
		return nil, nil, err
	}
	if f.hook.Server.Gateway != "" {
		// A gateway's client makes no request yet, so this only checks the flags.
		client, err := f.hook.Server.Client(run, agentclient.Options{Tenant: f.hook.Agent.Tenant, Agent: f.host.Name})
		if err != nil {
			return nil, nil, err
		}
		_ = client.Close(context.Background())
	}
	f.passed.VisitAll(func(flag *pflag.Flag) {
		value := flag.Value.String()
		switch {
		case flag.Name == "timeout" || flag.Name == "wait":
		case !flag.Changed || value == "", flag.Name == "token" && (f.hook.Server.Gateway == "" || f.hook.Server.TokenFile != ""):
			return
		case flag.Name == "token", flag.Name == "nats-token", flag.Name == "nats-password", flag.Name == "nats" && strings.Contains(value, "@"), flag.Name == "run" && run.Context != nil:
			notes = append(notes, fmt.Sprintf("--%s may hold a secret and was not written; set %s where the host runs", flag.Name, cmdline.VariableFor(flag.Name)))
			return
		case flag.Name == "run":
			value = string(bus.Compact(bus.JSON(value)))
		case strings.Contains(flag.Usage, "`FILE`") && err == nil:
			// The host starts the hook in another folder.
			value, err = filepath.Abs(value)
		}
		args = append(args, "--"+flag.Name, value)
	})
	return args, notes, err
}
