// Package cmdline holds what the binaries hookrail and hookrail-hook share: how a command runs, the flags of
// an agent, and the command hook. A coding agent starts that for every tool call, so this package must not
// import the server or the chain, whose initialization takes longer than a decision.
package cmdline

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Execute runs a command line and returns its exit status.
func Execute(root *cobra.Command, args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)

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
	exit, isExit := errors.AsType[*ExitError](err)
	switch {
	case isExit:
	case started:
		exit = &ExitError{ExitFailed, err}
	default:
		exit = &ExitError{ExitUsage, err}
	}
	if exit.Err != nil {
		// Cobra indents its suggestions with tabs.
		fmt.Fprintln(os.Stderr, "hookrail:", PrintableLines(strings.ReplaceAll(strings.TrimSpace(err.Error()), "\n\t", "\n  ")))
	}
	if exit.Err != nil && exit.Status == ExitUsage {
		fmt.Fprintf(os.Stderr, "See '%s --help'.\n", strings.TrimSuffix(cmd.CommandPath(), " help"))
	}
	return exit.Status
}

// The exit statuses other than 0.
const (
	ExitFailed = 1
	ExitUsage  = 2
	ExitDenied = 3
)

// ExitError ends a command with a status of its own. With a nil Err nothing is printed.
type ExitError struct {
	Status int
	Err    error
}

func (e *ExitError) Error() string { return fmt.Sprint(e.Err) }
func (e *ExitError) Unwrap() error { return e.Err }

// UsageErrorf returns an error that ends a command with ExitUsage.
func UsageErrorf(format string, args ...any) error {
	return &ExitError{ExitUsage, fmt.Errorf(format, args...)}
}

// applyEnvironment gives each flag that was not set the value of its variable.
func applyEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := VariableFor(flag.Name)
		value := os.Getenv(name)
		if value == "" && flag.Name == "nats" {
			value = os.Getenv("NATS_URL")
		}
		// The flag's own error would quote the value, which may be a secret.
		if value != "" && !flag.Changed && takesVariable(flag, value) && flags.Set(flag.Name, value) != nil {
			err = fmt.Errorf("%s is not a valid value for --%s", name, flag.Name)
		}
	})
	return err
}

const noVariable = "no-variable"

// WithoutVariable keeps a flag from the variable of its name, which means something else to another command.
func WithoutVariable(flags *pflag.FlagSet, name string) {
	flag := flags.Lookup(name)
	flag.Usage, flag.Annotations = flag.Usage+"; it has no variable", map[string][]string{noVariable: {}}
}

func takesVariable(flag *pflag.Flag, value string) bool {
	placeholder, _ := pflag.UnquoteUsage(flag)
	// HOOKRAIL_RUN describes an agent's run in JSON, or gives the id of a run to select.
	isForAgents := flag.Name == "run" && placeholder == "ID" && strings.HasPrefix(strings.TrimSpace(value), "{")
	return flag.Name != "help" && flag.Annotations[noVariable] == nil && !isForAgents
}

// VariableFor returns the name of a flag's environment variable.
func VariableFor(flag string) string {
	return "HOOKRAIL_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// Printable escapes what a terminal would act on, so that users' text stays text.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// PrintableLines is Printable, but keeps line feeds.
func PrintableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Printable(line)
	}
	return strings.Join(lines, "\n")
}
