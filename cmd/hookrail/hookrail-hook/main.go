// Command hookrail-hook is hookrail with the command hook alone, which lets it start sooner.
// hookrail install prefers it when the two are in one folder.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/hookrail/hookrail/cmd/hookrail/internal/cmdline"
)

func main() {
	root := &cobra.Command{
		Use: "hookrail-hook", Short: "hookrail with the command hook alone, which lets it start sooner",
		SilenceErrors: true, SilenceUsage: true,
	}
	root.AddCommand(cmdline.NewHookCommand())
	os.Exit(cmdline.Execute(root, os.Args[1:]))
}
