# yaml-language-server: $schema=hookrail.schema.json
#
# Hooks for a service agent. They run from the top down, and the first denial ends the chain.
#   hookrail test hookrail.test.yaml    tries a change with no server
#   hookrail serve -c hookrail.yaml     runs it, and reloads this file when you save it
version: 1

hooks:
  # Each role lists its tools, and * matches any characters. A call with another role, or
  # none, is denied. run.role is the agent's own claim: set it in code, never from a prompt.
  - name: tools-by-role
    type: deny
    when: >-
      !{
        "support": ["search", "get_*", "send_email"],
        "billing": ["search", "get_*", "refund"],
        "admin":   ["*"],
      }[?run.role].orValue([]).exists(allowed, glob(tool.name, allowed))
    with:
      reason: Your role may not use this tool. Hand the task to an agent that may.

  # A refund with no amount makes this rule fail, and a hook that fails denies.
  - name: refund-limit
    type: deny
    tools: [refund]
    when: tool.args.amount > 500
    with:
      reason: A refund over 500 needs a person. Tell the customer that it will be reviewed.

  # The call waits until someone approves it, in the console or with `hookrail approvals`.
  # With `once`, one approval pays for one call, even if the agent sends it again.
  - name: ask-first
    type: approval
    tools: [close_account]
    with:
      message: Closing an account needs a second look.
      once: true

  # A shadow rule is recorded and changes nothing. Remove `mode` to enforce it.
  - name: mail-stays-inside
    type: deny
    mode: shadow
    tools: [send_email]
    when: '!tool.args.to.lowerAscii().endsWith("@example.com")'
    with:
      reason: Mail may go only to example.com.

  # Masks personal data and secrets in prompts and tool results, with the names, addresses and
  # dates of birth that a label marks. Rules that need the real values go above it.
  - name: redact
    type: redact
    points: [before_model, after_tool]
    with:
      detect: [pii, secrets, people]

  # Replies are masked without `people`, which would make a streamed reply wait for its end.
  - name: redact-replies
    type: redact
    points: [after_model]

  - name: prompt-size
    type: token_limit
    with:
      limit: 100000
