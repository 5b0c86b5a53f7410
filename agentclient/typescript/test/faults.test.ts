import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";

import { nkeys } from "@nats-io/transport-node";
import { expect, onTestFinished, test, vi } from "vitest";

import { type HookEvent, serveHook } from "../src/remote.js";
import { Served, TRANSPORTS, WAIT, closedAddress, collect, connect, exec, serveForTest } from "./rig.js";

const MASK = "hooks: [{name: mask, type: redact}]";
const ok = () => "ok";

async function listen(hook, options = {}) {
  const server = await serveHook(hook, { url: "http://127.0.0.1:0", ...options });
  onTestFinished(() => server.close());
  return server.address;
}

test.each(TRANSPORTS)("over %s, a call outlasts a late start and a restart", async (transport) => {
  const url = await closedAddress(transport);
  const args = [transport === "nats" ? "--listen" : "--http", new URL(url).host];
  const lookup = connect(url).tool("lookup", ok);
  const early = lookup({});
  const served = await serveForTest(MASK, args);
  expect(await early).toBe("ok");
  await served.kill();
  const during = lookup({});
  await served.start(MASK, args);
  expect(await during).toBe("ok");
});

test("a service that says nothing denies the call at the timeout", async () => {
  const served = await serveForTest(MASK);
  const clients = TRANSPORTS.map((transport) => connect(served[transport], { timeoutMs: 300 }));
  served.signal("SIGSTOP");
  // The signal does not stop every thread at once.
  const isSilent = () => fetch(`${served.http}/healthz`, { signal: AbortSignal.timeout(500) }).catch(() => true);
  await expect.poll(isSilent, WAIT).toBe(true);
  const body = vi.fn();
  for (const hooks of clients) await expect(hooks.tool("lookup", body)({})).rejects.toMatchObject({ code: "unreachable", ran: false });
  expect(body).not.toHaveBeenCalled();
  served.signal("SIGCONT");
});

test("silence is followed by the same event in the same attempt", async () => {
  const seen: HookEvent[] = [];
  const url = await listen(async (event) => {
    seen.push(event);
    await vi.waitFor(() => expect(seen.length).toBeGreaterThan(1), WAIT);
  });
  const served = await serveForTest(`hooks: [{name: slow, type: remote, points: [before_tool], timeout: 60s, with: {url: "${url}"}}]`);
  expect(await connect(served.nats).tool("lookup", ok)({})).toBe("ok");
  expect(seen[1]).toMatchObject({
    id: seen[0].id,
    attemptid: expect.stringContaining(seen[0].attemptid!),
    idempotencykey: seen[0].idempotencykey,
  });
});

test("a transient denial waits for a resent copy that may pass", async () => {
  let copies = 0;
  const url = await listen(
    async () => {
      if (++copies > 1)
        return void (await vi.waitFor(
          async () => expect(await served.records(hooks.tenant)).toMatchObject([{ code: "hook_error" }]),
          WAIT,
        ));
      await vi.waitFor(() => expect(copies).toBeGreaterThan(1), WAIT);
      throw new Error("broken");
    },
    { onError() {} },
  );
  const served = await serveForTest(`hooks: [{name: slow, type: remote, points: [before_tool], timeout: 60s, with: {url: "${url}"}}]`);
  const hooks = connect(served.nats);
  expect(await hooks.tool("lookup", ok)({})).toBe("ok");
});

test("sign-in works, and being turned away never fails open", async () => {
  const [password, token] = [randomBytes(16).toString("hex"), randomBytes(16).toString("hex")];
  const users = `authorization { users = [{user: admin, password: "p${password}"},
    {user: bot, password: "p${password}", permissions: {publish: "hookrail.call.acme.bot.*", subscribe: "_INBOX.acme.bot.>"}}] }`;
  const args = ["--nats-config", "nats.conf", "--nats-user", "admin", "--nats-password", `p${password}`, "--tokens", "tokens.yaml"];
  const served = await serveForTest(MASK, args, {
    "nats.conf": users,
    "tokens.yaml": `version: 1\nagents: [{token: t${token}, tenant: acme}]`,
  });
  const call = (url, options) => connect(url, { tenant: "acme", failOpen: true, ...options }).tool("lookup", () => "bo@example.org")({});
  const bot = { natsUser: "bot", natsPassword: `p${password}` };

  expect(await call(served.nats, bot)).toBe("[REDACTED]");
  expect(await call(served.nats.replace("//", `//bot:p${password}@`), {})).toBe("[REDACTED]");
  expect(await call(served.http, { token: `t${token}` })).toBe("[REDACTED]");
  writeFileSync(join(served.folder, "token"), `\ufeff\r\nt${token}\r\n`);
  expect(await call(served.http, { tokenFile: join(served.folder, "token") })).toBe("[REDACTED]");
  await expect(call(served.nats, { ...bot, natsPassword: "wrong" })).rejects.toThrow(/Authorization/);
  await expect(call(served.nats, { ...bot, tenant: "other", inboxPrefix: "_INBOX.acme.bot" })).rejects.toThrow(
    /forbid this user's publish/,
  );
  await expect(call(served.nats, { ...bot, inboxPrefix: "_INBOX.other" })).rejects.toThrow(/forbid this user's subscription/);
  await expect(call(served.http, { token: "wrong" })).rejects.toThrow(/token is missing or unknown/);
  await expect(call(served.http, { token: `t${token}`, tenant: "other" })).rejects.toMatchObject({ code: "policy" });
  const unnamed = { token: `t${token}`, tenant: undefined, agent: undefined };
  expect(await call(served.http, unnamed), "the token gives the tenant").toBe("[REDACTED]");
  await expect(call(served.http, { ...unnamed, tenant: "default" })).rejects.toMatchObject({ code: "policy" });
});

test.each([
  ["text", "hello"],
  ["an unknown verdict", { verdict: "allow" }],
  ["an unknown change", { verdict: "continue", changes: { run: {} } }],
  ["an answer with no result", { verdict: "handled" }],
])("%s from the URL is a denial, even when failing open", async (_, data) => {
  const server = createServer((_, response) =>
    response.end(typeof data === "string" ? data : JSON.stringify({ type: "io.hookrail.decision.v1", data })),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const hooks = connect(`http://127.0.0.1:${(server.address() as any).port}`, { failOpen: true });
  await expect(hooks.tool("lookup", ok)({})).rejects.toThrow("the answer is not a decision");
});

test("TLS and an NKey work, and a server that is not trusted never fails open", async () => {
  const served = new Served();
  onTestFinished(() => served.remove());
  const newCertificate =
    "req -x509 -newkey ed25519 -nodes -keyout key.pem -out cert.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1,DNS:localhost";
  await exec("openssl", newCertificate.split(" "), { cwd: served.folder });
  const [user, password] = [nkeys.createUser(), `p${randomBytes(16).toString("hex")}`];
  const conf = `tls {cert_file: cert.pem, key_file: key.pem}
    authorization { users = [{user: admin, password: "${password}"}, {nkey: ${user.getPublicKey()}}] }`;
  const args = `--nats-config nats.conf --nats-user admin --nats-password ${password} --http-cert cert.pem --http-key key.pem`;
  await served.start(MASK, args.split(" "), { "nats.conf": conf, "user.nk": `\ufeff${Buffer.from(user.getSeed())}\r\n\r\n` });
  for (const transport of TRANSPORTS) {
    const call = (tlsCa?: string) =>
      connect(served[transport], { failOpen: true, nkey: join(served.folder, "user.nk"), tlsCa }).tool(
        "lookup",
        () => "bo@example.org",
      )({});
    expect(await call(join(served.folder, "cert.pem"))).toBe("[REDACTED]");
    await expect(call()).rejects.toThrow(/certificate/);
  }
});

test("a server that hangs up on an event is not absent", async () => {
  const server = createServer((request) => request.destroy());
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const hooks = connect(`http://127.0.0.1:${(server.address() as any).port}`, { failOpen: true, timeoutMs: 1000 });
  await expect(hooks.tool("lookup", ok)({})).rejects.toThrow("closed the connection");
});

test("a stream is untouched, held, or ended when a reload changes what was passed on", async () => {
  const chain = (models) => `hooks:
  - {name: mask, type: redact, models: [${models}]}
  - {name: judge, type: deny, models: [held], points: [after_model], when: 'result.output.contains("secret")', with: {reason: No.}}`;
  const served = await serveForTest(chain("held"));
  const hooks = connect(served.nats);
  const stream = (name, ...steps) =>
    hooks.streamModel({ name }, async function* () {
      for (const step of steps) yield typeof step === "string" ? step : await step();
    });
  expect(await collect(stream("plain", "bo@exa", "mple.org"))).toEqual(["bo@exa", "mple.org"]);
  expect(await collect(stream("held", "To bo@exa", "mple.org"))).toEqual(["To [REDACTED]"]);
  await expect(stream("held", "Many words, then a ", "secret").next()).rejects.toMatchObject({ code: "policy", ran: true });

  const reload = async () => {
    writeFileSync(join(served.folder, "hookrail.yaml"), chain("held, plain"));
    await expect
      .poll(async () => (await hooks.decide({ point: "before_model", data: { model: { name: "plain" } } })).stream, WAIT)
      .toBe("live");
    return "";
  };
  await expect(collect(stream("plain", "bo@example.org ", reload))).rejects.toThrow("already passed on");
});

test.each(TRANSPORTS)("a function serves a remote hook over %s", async (transport) => {
  const onError = vi.fn();
  const hook = ({ agent, data: { tool } }) => {
    if (tool.name === "broken") throw new Error("private");
    if (tool.name === "drop") return { verdict: "deny", reason: `Not for ${agent}.` };
    if (tool.name === "cap") return { verdict: "continue", changes: { tool: { ...tool, args: { ...tool.args, amount: 500 } } } };
  };
  const target =
    transport === "http"
      ? `url: "${await listen(hook, { onError, token: "s" })}", headers: {Authorization: Bearer s}`
      : "subject: hooks.review";
  const served = await serveForTest(`hooks: [{name: review, type: remote, points: [before_tool], timeout: 60s, with: {${target}}}]`);
  if (transport === "nats") await listen(hook, { url: served.nats, subject: "hooks.review", onError });
  const call = (name) => connect(served.nats).tool(name, (args) => args)({ amount: 900, id: 2n ** 60n + 1n });

  expect(await call("other")).toMatchObject({ amount: 900 });
  expect(await call("cap")).toEqual({ amount: 500, id: 2n ** 60n + 1n });
  await expect(call("drop")).rejects.toMatchObject({ code: "policy", reason: "Not for bot." });
  await expect(call("broken")).rejects.toMatchObject({ code: "hook_error", reason: expect.not.stringContaining("private") });
  expect(onError).toHaveBeenCalled();
});

test("a remote hook turns away a wrong token and a web page's request", async () => {
  const hook = vi.fn();
  const url = await listen(hook, { token: "s" });
  expect((await fetch(url, { method: "POST", body: "{}" })).status).toBe(401);
  expect((await fetch(url, { method: "POST", body: "{}", headers: { authorization: "Bearer s" } })).status).toBe(415);
  expect(hook).not.toHaveBeenCalled();
});
