# Run with: hookrail test hookrail.test.yaml
version: 1
config: hookrail.yaml

cases:
  - name: support may look up an order
    event:
      run: {role: support}
      tool: {name: get_order, args: {id: 1187654321098765433}}
    expect: {verdict: continue, changes: {}}

  - name: support may not refund
    event:
      run: {role: support}
      tool: {name: refund, args: {amount: 20}}
    expect: {verdict: deny, hook: tools-by-role}

  - name: a call with no role is denied
    event:
      tool: {name: search}
    expect: {verdict: deny, hook: tools-by-role}

  - name: an admin may use any tool
    event:
      run: {role: admin}
      tool: {name: users.delete}
    expect: {verdict: continue}

  - name: billing may refund up to the limit
    event:
      run: {role: billing}
      tool: {name: refund, args: {amount: 500}}
    expect: {verdict: continue}

  - name: billing may not refund a cent more
    event:
      run: {role: billing}
      tool: {name: refund, args: {amount: 500.01}}
    expect: {verdict: deny, hook: refund-limit, reason: needs a person}

  - name: a refund with no amount is denied
    event:
      run: {role: billing}
      tool: {name: refund, args: {}}
    expect: {verdict: deny, code: hook_error}

  - name: closing an account waits for a person
    run: {role: admin}
    steps:
      - event:
          tool: {name: close_account, args: {id: 7}}
        expect: {paused: true, hook: ask-first}
      - decide: approve
        expect: {verdict: continue}

  - name: outside mail is recorded and goes on
    event:
      run: {role: support}
      tool: {name: send_email, args: {to: bo@example.org}}
    expect:
      verdict: continue
      hooks: {mail-stays-inside: deny}

  - name: an address in a prompt is masked
    event:
      model: {name: any-model, prompt: Write to bo@example.org today.}
    expect:
      verdict: continue
      changes:
        model.prompt: Write to [REDACTED] today.

  - name: a labelled name is masked wherever it stands
    event:
      model: {name: any-model, prompt: "Greet Mira. First name: Mira"}
    expect:
      verdict: continue
      changes:
        model.prompt: "Greet [REDACTED]. First name: [REDACTED]"

  - name: a long prompt is denied
    event:
      model: {name: any-model, context_tokens: 100001}
    expect: {verdict: deny, code: token_limit}
