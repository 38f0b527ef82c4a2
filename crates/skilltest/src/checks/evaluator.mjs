// @ts-check
// Runs one evaluator of a manifest. It reads input.json, and writes results.json beside it.
import { readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";

/** @typedef {{ name: string, evaluate: (context: object) => unknown }} Evaluator */
/** @type {{ name: string, modules: string[], case: object, trace: object, artifacts: string[] }} */
const input = JSON.parse(readFileSync("input.json", "utf8"));
const [sandbox, results] = [resolve("workspace"), resolve("results.json")];

/** @returns {Promise<unknown>} */
async function evaluate() {
  /** @type {Map<string, Evaluator>} */
  const evaluators = new Map();
  for (const path of input.modules) {
    const module = await import(pathToFileURL(resolve("suite", path)).href);
    for (const evaluator of Object.values(module).flat()) {
      if (typeof evaluator?.evaluate === "function") evaluators.set(evaluator.name, evaluator);
    }
  }
  const evaluator = evaluators.get(input.name);
  if (!evaluator) throw new Error(`no evaluator has that name, only [${[...evaluators.keys()].join(", ")}]`);
  const artifacts = new Map(input.artifacts.map((path) => [path, readFileSync(resolve(sandbox, path), "utf8")]));
  process.chdir(sandbox);
  return evaluator.evaluate({ case: input.case, trace: input.trace, sandbox, artifacts, evaluators });
}

try {
  writeFileSync(results, JSON.stringify([(await evaluate()) ?? []].flat()));
} catch (error) {
  writeFileSync(results, JSON.stringify([{ ok: false, message: `\`${input.name}\` failed: ${error}` }]));
}
// A timer that it left must not keep it running.
process.exit(0);
