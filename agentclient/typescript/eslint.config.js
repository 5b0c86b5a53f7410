// `.ci/typescript` applies this to the rest of the repository too.
import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";
import tseslint from "typescript-eslint";

const CONSOLE = "**/console/static/**";

export default defineConfig(
  globalIgnores(["dist"]),
  js.configs.recommended,
  { files: [CONSOLE], languageOptions: { globals: globals.browser } },
  { ignores: [CONSOLE], languageOptions: { globals: globals.node } },
  {
    files: ["src/**/*.ts"],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: { "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }] },
  },
  {
    // Tests need no types.
    files: ["test/**/*.ts", "*.ts"],
    extends: [tseslint.configs.recommended],
    rules: { "@typescript-eslint/no-explicit-any": "off", "@typescript-eslint/no-unused-vars": ["error", { varsIgnorePattern: "^_$" }] },
  },
);
