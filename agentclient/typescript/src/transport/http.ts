import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { urlToHttpOptions } from "node:url";

import type { Settings } from "../options.js";
import { MAX_EVENT_BYTES } from "../protocol.js";
import { type Address, Dropped, NO_ANSWER, Outage, type Transport, isNetworkError } from "./transport.js";

// What a proxy answers when the gateway behind it is away.
const GATEWAY_AWAY = new Set<unknown>([502, 503, 504]);

export class HttpTransport implements Transport {
  readonly resendsAfterSilence = false;
  readonly #agent: http.Agent;
  readonly #options: http.RequestOptions;
  readonly #path: string;
  readonly #defaults: Settings["defaults"];

  constructor({ url, token, tokenFile, tlsCa, tlsCert, tlsKey, defaults }: Settings) {
    if (!URL.canParse(url)) throw new TypeError("the URL is not valid; it should look like http://host:8080");
    const base = new URL(url);
    const read = (file?: string): Buffer | undefined => (file ? readFileSync(file) : undefined);
    this.#agent =
      base.protocol === "https:"
        ? new https.Agent({ keepAlive: true, ca: read(tlsCa), cert: read(tlsCert), key: read(tlsKey) })
        : new http.Agent({ keepAlive: true });
    const bearer = (read(tokenFile)?.toString() ?? token)?.trim();
    const headers = { "content-type": "application/cloudevents+json", ...(bearer && { authorization: `Bearer ${bearer}` }) };
    const { protocol, hostname, port, auth } = urlToHttpOptions(base);
    this.#options = { protocol, hostname, port, auth, headers, method: "POST", agent: this.#agent };
    this.#path = `${base.pathname.replace(/\/$/, "")}/v1/events`;
    this.#defaults = defaults;
  }

  #query(name: keyof Settings["defaults"], to: Address): string {
    return `${name}=${to[name]}${to[name] === this.#defaults[name] ? `&default=${name}` : ""}`;
  }

  send(to: Address, event: string, deadline: number): Promise<string> {
    return new Promise((resolve, reject) => {
      const fail = (error: NodeJS.ErrnoException): void => {
        clearTimeout(timer);
        if (error.code === "ECONNRESET" || error.code === "EPIPE") reject(new Dropped("the gateway closed the connection"));
        else reject(isNetworkError(error) ? new Outage("the gateway cannot be reached") : error);
      };
      const path = `${this.#path}?${this.#query("tenant", to)}&${this.#query("agent", to)}`;
      const request = http.request({ ...this.#options, path }, (response) => {
        readBody(response).then((text) => {
          const status = response.statusCode;
          if (status === 200 || (status === 403 && text.startsWith("{"))) {
            clearTimeout(timer);
            resolve(text);
          } else {
            const problem = `the gateway answered with status ${status}${status === 401 ? ", as the token is missing or unknown" : ""}`;
            fail(GATEWAY_AWAY.has(status) ? new Outage(problem) : new Error(problem));
          }
        }, fail);
      });
      const timer = setTimeout(() => request.destroy(new Outage(NO_ANSWER)), deadline - Date.now()).unref();
      request.on("error", fail).end(event);
    });
  }

  close(): Promise<void> {
    this.#agent.destroy();
    return Promise.resolve();
  }
}

export function readBody(message: http.IncomingMessage): Promise<string> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    message.on("data", (chunk: Buffer) => {
      size += chunk.length;
      if (size > MAX_EVENT_BYTES) message.destroy(new Error("the message is over 32 MiB"));
      else chunks.push(chunk);
    });
    message.on("end", () => resolve(Buffer.concat(chunks).toString())).on("error", reject);
  });
}
