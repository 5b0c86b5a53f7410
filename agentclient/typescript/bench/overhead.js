// Compares a wrapped tool call with its two events sent as bare requests on the same transport.
// Run `hookrail serve`, then `npm run bench`; other URLs may follow `--`. The target is a ratio of at most 1.3.
import { randomUUID } from "node:crypto";
import http from "node:http";

import { connect } from "@nats-io/transport-node";

import { Hookrail } from "../dist/index.js";

const urls = process.argv.length > 2 ? process.argv.slice(2) : ["nats://127.0.0.1:4222", "http://127.0.0.1:8080"];
const WARM_UP_ROUNDS = 20;
const ROUNDS = 41;
const CALLS = 100;
const run = { id: "r-1", user: "u-4" };
const args = { customer: "Bo", order: 118, note: "The parcel arrived late, and the box was wet." };
const output = "Bo has been a customer since last spring.";

async function bareNats(url) {
  // The NATS client's quickest setting.
  const connection = await connect({ servers: url, noAsyncTraces: true });
  return {
    send: async (point, body) => (await connection.request(`hookrail.call.bench.bot.${point}`, body, { timeout: 10_000 })).string(),
    close: () => connection.close(),
  };
}

function bareHttp(url) {
  const { hostname, port } = new URL(url);
  const agent = new http.Agent({ keepAlive: true });
  const options = {
    hostname,
    port,
    agent,
    method: "POST",
    path: "/v1/events?tenant=bench&agent=bot",
    headers: { "content-type": "application/cloudevents+json" },
  };
  const send = (_point, body) =>
    new Promise((resolve, reject) => {
      const request = http.request(options, (response) => {
        let text = "";
        response.on("data", (chunk) => (text += chunk)).on("end", () => resolve(text));
      });
      request.on("error", reject).end(body);
    });
  return { send, close: () => agent.destroy() };
}

async function bareCall(bare) {
  const data = { call_id: randomUUID(), run, tool: { name: "lookup", args } };
  for (const [point, result] of [["before_tool"], ["after_tool", { output }]]) {
    const event = { specversion: "1.0", type: `io.hookrail.${point}.v1`, source: "/bot", id: randomUUID(), data: { ...data, result } };
    if (JSON.parse(await bare.send(point, JSON.stringify(event))).data.verdict !== "continue") throw new Error("the call was denied");
  }
}

/** Microseconds per call: elapsed, and of this process's processor time. */
async function measure(call) {
  const [start, cpu] = [performance.now(), process.cpuUsage()];
  for (let i = 0; i < CALLS; i++) await call();
  const { user, system } = process.cpuUsage(cpu);
  return { elapsed: ((performance.now() - start) * 1000) / CALLS, cpu: (user + system) / CALLS };
}

for (const url of urls) {
  const bare = url.startsWith("http") ? bareHttp(url) : await bareNats(url);
  const hooks = new Hookrail({ url, tenant: "bench", agent: "bot" });
  const lookup = hooks.tool("lookup", () => output);
  const rounds = [];
  // The two take turns, so that a change in the machine's load falls on both.
  for (let i = 0; i < WARM_UP_ROUNDS + ROUNDS; i++)
    rounds.push([await measure(() => bareCall(bare)), await hooks.run(run, () => measure(() => lookup(args)))]);
  for (const unit of ["elapsed", "cpu"]) {
    const [plain, wrapped] = [0, 1].map(
      (side) =>
        rounds
          .slice(WARM_UP_ROUNDS)
          .map((round) => round[side][unit])
          .sort((a, b) => a - b)[ROUNDS >> 1],
    );
    console.log(`${url} ${unit}: bare ${plain.toFixed(0)} µs, client ${wrapped.toFixed(0)} µs, ratio ${(wrapped / plain).toFixed(2)}`);
  }
  await Promise.all([bare.close(), hooks.close()]);
}
