# yaml-language-server: $schema=hookrail.schema.json
#
# Hooks for a coding agent. They run from the top down, and the first denial ends the chain.
#   hookrail test hookrail.test.yaml    tries a change with no server
#   hookrail serve -c hookrail.yaml     runs it, and reloads this file when you save it
#   hookrail install HOST               puts your agent behind it
#
# On every host a shell call has the kind "shell" and its script in tool.args.command, and a
# file tool has its files in tool.paths. These rules stop mistakes and plain evasion. They do
# not replace a sandbox or branch protection.
version: 1

hooks:
  # runs() parses the script, so this also catches -f, +main, --force-with-lease, sudo, && and bash -c.
  - name: no-force-push
    type: deny
    when: tool.annotations.kind == "shell" && runs(tool.args.command, "git push --force")
    with:
      reason: Force-pushing is not allowed. Push new commits, or ask the user to do it.

  # A variable, a substitution or a remote's settings could force a push unseen.
  - name: plain-pushes-only
    type: deny
    when: >-
      tool.annotations.kind == "shell" && runs(tool.args.command, "git push") &&
      commands(tool.args.command).exists(words, words.exists(word,
        ("push" in words && (word.contains("$") || word == "xargs")) ||
        word.matches(r"(?i)^(GIT_CONFIG_KEY_\d+=)?remote\..+\.(push|mirror)\b")))
    with:
      reason: Write the push out with no variable or setting, as in git push origin HEAD.

  # The last test is for a search that is narrowed to a pattern such as .env* or *.{env,ini}.
  - name: no-env-by-file-tool
    type: deny
    when: >-
      tool.paths.exists(path,
        (pathMatches(path, "*.env") || pathMatches(path, ".env.*") ||
          path.matches(r"(?i)\.(e(nv?)?[*?]+|\{([^}]*,)?env[,}].*)$")) &&
        !["*.example", "*.sample", "*.template"].exists(harmless, pathMatches(path, harmless)))
    with:
      reason: &env Files such as .env hold secrets and are off limits. Read .env.example for the names, or ask the user.

  # touches() would take every * for prod.env, so that name is looked for among the files as written.
  - name: no-env-by-shell
    type: deny
    when: >-
      tool.annotations.kind == "shell" && (
        touches(tool.args.command, ".env") ||
        touches(tool.args.command, ".env.*", ["*.example", "*.sample", "*.template"]) ||
        files(tool.args.command).exists(file, pathMatches(file, "*.env")))
    with:
      reason: *env

  # A script is opaque when its text does not show what it runs. Most are everyday work, such
  # as python -c or source venv/bin/activate. This denies one that mentions .env, or the word push
  # outside its plain git commands, or that runs text made on the spot: eval, $command,
  # git $command, or a pipe into a shell.
  - name: no-hidden-commands
    type: deny
    when: >-
      tool.annotations.kind == "shell" && opaque(tool.args.command) && (
        tool.args.command.replace(".env.example", "").matches(r"(?i)(^|[^\w.)])\.env\b") ||
        (tool.args.command.matches(r"(?is)\bgit\b.*\bpush\b") &&
          cel.bind(pushes,
            [tool.args.command, commands(tool.args.command).filter(words, words[0] == "git").flatten().join(" ")].map(text,
              cel.bind(parts, text.lowerAscii().split("push"),
                lists.range(parts.size() - 1).filter(i, !parts[i].matches(r"\w$") && !parts[i + 1].matches(r"^\w")).size())),
            pushes[0] > pushes[1])) ||
        commands(tool.args.command).exists(words,
          words[0] in ["eval", "invoke-expression"] || words[0].startsWith("$") ||
          words[0].matches(r"(^|/)(git|(ba|da|k|z)?sh)$") && (
            words.exists(word, word.contains("$")) ||
            words[0].endsWith("sh") && "-s" in words || words.slice(1, words.size()).all(word, word.startsWith("-")))))
    with:
      reason: It cannot be told what this command would run. Write it out in full, as plain shell commands.

  # Records the other opaque scripts. Remove `mode` to deny them all.
  - name: opaque-commands
    type: deny
    mode: shadow
    when: tool.annotations.kind == "shell" && opaque(tool.args.command)
    with:
      reason: It cannot be told what this command would run. Write it out in full, as plain shell commands.

  # The agent may not approve its own calls, or touch these rules, the server's keys or a host's settings.
  - name: hands-off-the-hooks
    type: deny
    when: >-
      (tool.annotations.kind == "shell" &&
        ["approvals approve", "budgets set", "budgets top-up", "memory --clear", "resume", "install"].exists(command,
          runs(tool.args.command, "hookrail " + command))) ||
      cel.bind(paths, tool.annotations.kind == "shell" ? files(tool.args.command) : tool.paths,
        paths.exists(path,
          path.matches(r"(?i)(^|[/\\])\.hookrail([/\\]|$)") ||
          tool.annotations.kind != "read" && path.matches(
            r"(?i)(^|[/\\])(hookrail\.yaml|\.(claude|gemini)[/\\]settings(\.local)?\.json|\.(codex|cursor)[/\\]hooks\.json)$")))
    with:
      reason: Hookrail's approvals, rules and settings are for the user to change. Ask them.

  # An agent that read TOKEN=[REDACTED] and writes the file back would destroy the real value.
  - name: no-masks-in-files
    type: deny
    when: >-
      (tool.annotations.kind == "write" && toJson(tool.args).contains("[REDACTED]")) ||
      (tool.annotations.kind == "shell" && tool.args.command.contains("[REDACTED]") && (
        tool.args.command.matches(r"(?i)>|\b(tee|sed|patch|apply|apply_patch|(set|add)-content|sc|ac|out-file|new-item|writeall\w+)\b") || opaque(tool.args.command)))
    with:
      reason: >-
        [REDACTED] stands for a secret that was hidden from you, and writing it would destroy the
        real value. Edit only the lines around it, or ask the user.

  # To have a person approve each release, in the console or with `hookrail approvals`, take
  # the comment marks off this hook. With `once`, one approval is good for one run.
  # - name: ask-before-publishing
  #   type: approval
  #   when: tool.annotations.kind == "shell" && runs(tool.args.command, "npm publish")
  #   with: {once: true}

  # To cap a session's tool calls, take the comment marks off this one.
  # - name: calls-per-session
  #   type: budget
  #   with: {unit: calls, limit: 500, per: run.session, keep_for: 7d}

  # Secrets alone: source code is full of email and IP addresses that the agent must see as they are.
  - name: mask-secrets
    type: redact
    points: [before_model, after_tool]
    with:
      detect: [secrets]

# To see each call's command and result in the console, scrubbed, take the comment marks off this.
# audit: {payloads: true}
