// Package cli holds the commands of the hookrail binary, one to a file.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const (
	groupRun     = "run"
	groupPolicy  = "policy"
	groupOperate = "operate"
	groupAgents  = "agents"
)

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "hookrail",
		Short:         "One ordered chain of hooks around every model call, tool call and handoff of your agents",
		Long:          "One ordered chain of hooks around every model call, tool call and handoff of your agents.\n\nEach flag has a variable: --data is HOOKRAIL_DATA. Exit status: 0 done, 1 failed, 2 wrong usage, 3 denied.",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddGroup(
		&cobra.Group{ID: groupRun, Title: "Run:"},
		&cobra.Group{ID: groupPolicy, Title: "Write and try a configuration:"},
		&cobra.Group{ID: groupOperate, Title: "Operate:"},
		&cobra.Group{ID: groupAgents, Title: "Put agents behind the chain:"},
	)
	add := func(group string, command *cobra.Command) {
		command.GroupID = group
		root.AddCommand(command)
	}
	add(groupRun, newDemoCommand())
	add(groupRun, newServeCommand())
	add(groupRun, newWorkerCommand())
	add(groupRun, newConsumeCommand())
	add(groupRun, newGatewayCommand())

	add(groupPolicy, newInitCommand())
	add(groupPolicy, newCheckCommand())
	add(groupPolicy, newTestCommand())
	add(groupPolicy, newSchemaCommand())
	add(groupPolicy, newSendCommand())
	add(groupPolicy, newReplayCommand())

	add(groupOperate, newSetupCommand())
	add(groupOperate, newStatusCommand())
	add(groupOperate, newBudgetsCommand())
	add(groupOperate, newApprovalsCommand())
	add(groupOperate, newMemoryCommand())
	add(groupOperate, newStopCommand())
	add(groupOperate, newResumeCommand())
	add(groupOperate, newBenchCommand())
	add(groupOperate, newAuditCommand())
	add(groupOperate, newReportCommand())

	add(groupAgents, newMCPCommand())
	add(groupAgents, newInstallCommand())
	add(groupAgents, newHookCommand())
	add(groupAgents, newProxyCommand())

	root.AddCommand(&cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) { cmd.Println("hookrail version", version()) },
	})
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		switch command.Name() {
		case "help":
			command.Args = namesACommand
		case "completion":
			// Cobra checks the arguments only of a command that can run.
			command.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
	}
	return root
}

// namesACommand checks the arguments of help, for which Cobra takes any words.
func namesACommand(help *cobra.Command, args []string) error {
	topic, rest, err := help.Root().Find(args)
	if err != nil || !topic.HasSubCommands() {
		return err
	}
	return cobra.NoArgs(topic, rest)
}

// Main runs a command line and returns its exit status.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)

	root := newRoot()
	root.SetArgs(args)
	root.SetOut(os.Stdout)
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(applyEnvironment(cmd.Flags()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		started = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	exit, isExit := errors.AsType[*exitError](err)
	switch {
	case isExit:
	case started:
		exit = &exitError{exitFailed, err}
	default:
		exit = &exitError{exitUsage, err}
	}
	if exit.err != nil {
		// Cobra indents its suggestions with tabs.
		fmt.Fprintln(os.Stderr, "hookrail:", printableLines(strings.ReplaceAll(strings.TrimSpace(err.Error()), "\n\t", "\n  ")))
	}
	if exit.err != nil && exit.status == exitUsage {
		fmt.Fprintf(os.Stderr, "See '%s --help'.\n", strings.TrimSuffix(cmd.CommandPath(), " help"))
	}
	return exit.status
}

const (
	exitFailed = 1
	exitUsage  = 2
	exitDenied = 3
)

// exitError ends a command with a status of its own. With a nil err nothing is printed.
type exitError struct {
	status int
	err    error
}

func (e *exitError) Error() string { return fmt.Sprint(e.err) }
func (e *exitError) Unwrap() error { return e.err }

func usageErrorf(format string, args ...any) error {
	return &exitError{exitUsage, fmt.Errorf(format, args...)}
}

// applyEnvironment gives each flag that was not set the value of its variable.
func applyEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := variableFor(flag.Name)
		value := os.Getenv(name)
		if value == "" && flag.Name == "nats" {
			value = os.Getenv("NATS_URL")
		}
		// The flag's own error would quote the value, which may be a secret.
		if value != "" && !flag.Changed && flag.Name != "help" && flags.Set(flag.Name, value) != nil {
			err = fmt.Errorf("%s is not a valid value for --%s", name, flag.Name)
		}
	})
	return err
}

func variableFor(flag string) string {
	return "HOOKRAIL_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
