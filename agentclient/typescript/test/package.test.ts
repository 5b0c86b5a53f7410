// The package as a user gets it: packed, and installed outside the checkout.
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import ts from "typescript";
import { afterAll, beforeAll, expect, test } from "vitest";

import { ROOT, exec, serveForSuite } from "./rig.js";

const PACKAGE = join(import.meta.dirname, "..");
const served = serveForSuite("hooks: [{name: mask, type: redact}]");
const project = mkdtempSync(join(tmpdir(), "hookrail-project-"));
const examples = (page: string) => [...readFileSync(join(ROOT, page), "utf8").matchAll(/```ts\n(.*?)```/gs)].map((block) => block[1]);

function write(name: string, text: string) {
  writeFileSync(join(project, name), text);
  return join(project, name);
}

async function runExample(source: string) {
  const local = source.replace("http://127.0.0.1:8080", served.http).replace("nats://127.0.0.1:4222", served.nats);
  const script = write("example.js", ts.transpile(local, { target: ts.ScriptTarget.ES2022, module: ts.ModuleKind.ES2022 }));
  return (await exec(process.execPath, [script])).stdout;
}

beforeAll(async () => {
  const tarball = (await exec("npm", ["pack", "--silent", "--pack-destination", project], { cwd: PACKAGE })).stdout.trim();
  write("package.json", '{"type": "module"}');
  await exec("npm", ["install", "--prefer-offline", "--no-audit", "--no-fund", `./${tarball}`], { cwd: project });
});
afterAll(() => rmSync(project, { recursive: true }));

test("the README's start and the manual's run with no framework installed, and end by themselves", async () => {
  const [start] = examples("README.md");
  expect(start.trim().split("\n").length).toBeLessThanOrEqual(5);
  expect(await runExample(start)).toBe("Bo: [REDACTED]\n");
  expect(await runExample(examples("docs/typescript.md")[0])).toBe("Refunded 118.\n");
});

test("the docs' examples have sound types, and the public names are those on the list", async () => {
  for (const scope of ["@openai", "@types"]) mkdirSync(join(project, "node_modules", scope));
  for (const name of ["ai", "@openai/agents", "@types/node"])
    symlinkSync(join(PACKAGE, "node_modules", name), join(project, "node_modules", name));
  const entries = Object.keys(JSON.parse(readFileSync(join(PACKAGE, "package.json"), "utf8")).exports).map((path) =>
    join("hookrail-agents", path),
  );
  const imports = entries.map((entry) => `import "${entry}";`).join("\n");
  await runExample(imports);

  const given = `declare const hooks: import("hookrail-agents").Hookrail, model: import("ai").LanguageModel, tools: import("ai").ToolSet,
    agent: import("@openai/agents").Agent, stored: string, send: (args: unknown) => string;`;
  const files = [imports, given, ...examples("README.md"), ...examples("docs/typescript.md")].map((source, i) =>
    write(`${i}${source === given ? ".d" : ""}.ts`, source),
  );
  const program = ts.createProgram(files, {
    strict: true,
    skipLibCheck: true,
    module: ts.ModuleKind.NodeNext,
    lib: ["lib.es2023.d.ts"],
    types: ["node"],
    typeRoots: [join(project, "node_modules/@types")],
  });
  expect(ts.getPreEmitDiagnostics(program).map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, "\n"))).toEqual([]);

  const checker = program.getTypeChecker();
  const isOurs = (member: ts.Symbol) =>
    !member.name.startsWith("#") && member.declarations?.some((node) => node.getSourceFile().fileName.includes("/hookrail-agents/"));
  const names = program.getSourceFile(files[0])!.statements.flatMap((statement: any) =>
    checker.getExportsOfModule(checker.getSymbolAtLocation(statement.moduleSpecifier)!).map((exported) => {
      const symbol = exported.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
      const members = [checker.getDeclaredTypeOfSymbol(symbol), checker.getTypeOfSymbol(symbol)]
        .flatMap((type) => type.getProperties())
        .filter(isOurs);
      return `${statement.moduleSpecifier.text} ${exported.name} ${members
        .map(({ name }) => name)
        .sort()
        .join(" ")}`.trim();
    }),
  );
  await expect(`${names.sort().join("\n")}\n`).toMatchFileSnapshot("public-names.txt");
});
