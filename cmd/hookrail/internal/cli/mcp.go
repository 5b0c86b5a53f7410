package cli

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/net/http/httpguts"

	"github.com/hookrail/hookrail/agentclient"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/adapters/mcpproxy"
	"github.com/hookrail/hookrail/cmd/hookrail/internal/cmdline"
)

type mcpFlags struct {
	url       string
	headers   []string
	pin       string
	pinAccept bool

	server cmdline.WorkersFlags
	agent  cmdline.AgentFlags
	logs   logFlags
}

func newMCPCommand() *cobra.Command {
	var f mcpFlags
	cmd := &cobra.Command{
		Use:   "mcp [flags] {-- COMMAND... | --url URL}",
		Short: "Stand between an MCP client and server",
		Long: "Stand between an MCP client, on standard input and output, and a server. " +
			"Tool calls, resources and prompts pass through the chain, and all else passes untouched.",
		Example: "  hookrail mcp --tenant acme -- npx -y @modelcontextprotocol/server-filesystem /srv/notes",
		RunE:    f.run,
	}
	flags := cmd.Flags()
	// What follows the command's name is the command's, even with no "--".
	flags.SetInterspersed(false)
	flags.StringVar(&f.url, "url", "", "`URL` of a streamable HTTP server, in place of a command")
	flags.StringArrayVar(&f.headers, "header", nil, "`'NAME: VALUE'` to send to --url; each ${VARIABLE} is filled in")
	flags.StringVar(&f.pin, "pin", "", "`FILE` that records each tool's definition at first use; a tool that changes is withheld")
	flags.BoolVar(&f.pinAccept, "pin-accept", false, "accept the tools that have changed; with no server, do only that")
	f.agent.Register(flags, "mcp")
	f.server.Register(flags)
	f.logs.register(flags)
	return cmd
}

func (f *mcpFlags) run(cmd *cobra.Command, argv []string) error {
	run, runErr := f.agent.Run()
	logger, logErr := f.logs.logger()
	if err := cmp.Or(runErr, logErr); err != nil {
		return err
	}
	if f.pinAccept && len(argv) == 0 && f.url == "" {
		_, err := f.openPins(logger)
		return err
	}
	server, err := f.upstream(argv)
	if err != nil {
		return err
	}
	pins, err := f.openPins(logger)
	if err != nil {
		return err
	}
	client, err := f.server.Client(run, agentclient.Options{Tenant: f.agent.Tenant, Agent: f.agent.Agent, OnPause: mcpproxy.OnPause})
	if err != nil {
		return err
	}
	// Every event is awaited, so closing has nothing left to deliver.
	defer func() { _ = client.Close(context.WithoutCancel(cmd.Context())) }()
	proxy := mcpproxy.Proxy{Client: client, Server: server, Logger: logger, Pins: pins}
	return proxy.Run(agentclient.WithRun(cmd.Context(), run), os.Stdin, os.Stdout)
}

func (f *mcpFlags) openPins(logger *slog.Logger) (pins *mcpproxy.Pins, err error) {
	switch {
	case f.pin != "":
		if pins, err = mcpproxy.OpenPins(f.pin, f.pinAccept, logger); err != nil {
			return nil, usageErrorf("--pin: %w", err)
		}
	case f.pinAccept:
		return nil, usageErrorf("--pin-accept needs --pin")
	}
	return pins, nil
}

func (f *mcpFlags) upstream(argv []string) (mcpproxy.Server, error) {
	switch {
	case (len(argv) == 0) == (f.url == ""):
		return nil, usageErrorf("give either the server's command after --, or its --url")
	case f.url == "" && len(f.headers) > 0:
		return nil, usageErrorf("--header needs --url")
	case f.url == "":
		return mcpproxy.Command(argv, os.Stderr), nil
	}
	header, err := parseMCPHeaders(f.headers)
	if err != nil {
		return nil, err
	}
	server, err := mcpproxy.Remote(f.url, header)
	if err != nil {
		return nil, usageErrorf("--url: %w", err)
	}
	return server, nil
}

// parseMCPHeaders fills in variables itself: MCP clients start it with no shell, and a key does not belong on a command line.
func parseMCPHeaders(lines []string) (http.Header, error) {
	header, variable := http.Header{}, regexp.MustCompile(`\$\{(\w+)\}`)
	for _, line := range lines {
		name, value, hasColon := strings.Cut(line, ":")
		for _, match := range variable.FindAllStringSubmatch(value, -1) {
			if os.Getenv(match[1]) == "" {
				return nil, usageErrorf("--header: the variable %s is not set", match[1])
			}
		}
		value = strings.TrimSpace(variable.ReplaceAllStringFunc(value, os.ExpandEnv))
		if !hasColon || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, usageErrorf("--header must be 'NAME: VALUE'")
		}
		header.Add(name, value)
	}
	return header, nil
}
