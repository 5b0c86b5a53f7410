// Package cli holds the commands of the hookrail binary, one to a file.
package cli

import (
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/hookrail/hookrail/cmd/hookrail/internal/cmdline"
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
	add(groupOperate, newBackupCommand())
	add(groupOperate, newRestoreCommand())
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
	add(groupAgents, cmdline.NewHookCommand())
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
func Main(args []string) int { return cmdline.Execute(newRoot(), args) }

// Nearly every command uses these.
var (
	usageErrorf = cmdline.UsageErrorf
	printable   = cmdline.Printable
)

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
