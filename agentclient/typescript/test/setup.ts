import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Builds the binary, unless HOOKRAIL_TEST_BINARY names one. */
export default function setup() {
  // Tests get no setting from the developer's shell.
  for (const name of Object.keys(process.env))
    if (/^(HOOKRAIL|NATS|OPENAI|OTEL|AI_GATEWAY)_(?!TEST_BINARY)/.test(name)) delete process.env[name];
  if (process.env.HOOKRAIL_TEST_BINARY) return;
  const folder = mkdtempSync(join(tmpdir(), "hookrail-"));
  process.env.HOOKRAIL_TEST_BINARY = join(folder, "hookrail");
  execFileSync("go", ["build", "-o", process.env.HOOKRAIL_TEST_BINARY, "./cmd/hookrail"], {
    cwd: join(import.meta.dirname, "../../.."),
    stdio: "inherit",
  });
  return () => rmSync(folder, { recursive: true });
}
