import { spawn } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";

import { nkeys } from "@nats-io/transport-node";
import { expect, onTestFinished, test } from "vitest";

import { ROOT, connect, exec } from "./rig.js";

function token(type, subject, issuer, claims = {}) {
  const encode = (part) => Buffer.from(part).toString("base64url");
  const body = { iss: issuer.getPublicKey(), sub: subject.getPublicKey(), nats: { type, version: 2, ...claims } };
  const signed = [{ typ: "JWT", alg: "ed25519-nkey" }, body].map((part) => encode(JSON.stringify(part))).join(".");
  return `${signed}.${encode(issuer.sign(Buffer.from(signed)))}`;
}

/** A server's configuration, and the credentials file of its one user, as `nsc` would make them. */
function operatorAndUser() {
  const [operator, account, user] = [nkeys.createOperator(), nkeys.createAccount(), nkeys.createUser()];
  const unlimited = { subs: -1, data: -1, payload: -1 };
  const accounts = { [account.getPublicKey()]: token("account", account, operator, { limits: { ...unlimited, conn: -1 } }) };
  const parts = { "NATS USER JWT": token("user", user, account, unlimited), "USER NKEY SEED": Buffer.from(user.getSeed()) };
  return {
    config: JSON.stringify({ operator: token("operator", operator, operator), resolver: "MEMORY", resolver_preload: accounts }),
    credentials: Object.entries(parts)
      .map(([name, value]) => `-----BEGIN ${name}-----\n${value}\n------END ${name}------\n`)
      .join("\n"),
  };
}

/** The address of a nats-server with no worker. */
async function stockServer(config: string) {
  const program = join(dirname(config), "nats-server");
  await exec("go", ["build", "-o", program, "github.com/nats-io/nats-server/v2"], { cwd: ROOT });
  const server = spawn(program, ["-a", "127.0.0.1", "-p", "-1", "-c", config], { stdio: ["ignore", "ignore", "pipe"] });
  onTestFinished(() => void server.kill("SIGKILL"));
  for await (const line of createInterface(server.stderr)) if (line.includes("Listening for client")) return line.split(" ").at(-1)!;
  throw new Error("nats-server did not start");
}

test("a credentials file signs in, and one that is refused or unreadable never fails open", async () => {
  const folder = mkdtempSync(join(tmpdir(), "hookrail-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const write = (name: string, text: string) => {
    writeFileSync(join(folder, name), text);
    return join(folder, name);
  };
  const { config, credentials } = operatorAndUser();
  const url = await stockServer(write("nats.conf", config));
  const call = (text: string, failOpen: boolean) =>
    connect(url, { failOpen, creds: write("user.creds", text) }).tool("lookup", () => "ok")({});

  await expect(call(`\ufeff${credentials.replaceAll("\n", " \r\n")}`, false)).rejects.toThrow("no worker");
  await expect(call(operatorAndUser().credentials, true)).rejects.toThrow("Authorization Violation");
  await expect(call("", true)).rejects.toThrow("user.creds must hold a user JWT");
});
