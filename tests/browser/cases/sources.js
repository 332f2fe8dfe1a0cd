import { buildSync } from "esbuild";
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { vendored } from "../support/bundle.js";

const read = (path) => readFileSync(new URL(path, import.meta.url), "utf8");
const CONSOLE = "../../../crates/claw-gateway/console";
// Outside a package, Node would take these files for CommonJS.
function load(name) {
  const entryPoints = [fileURLToPath(new URL(`${CONSOLE}/locales/${name}.js`, import.meta.url))];
  const [file] = buildSync({ entryPoints, bundle: true, format: "esm", write: false }).outputFiles;
  return import(`data:text/javascript,${encodeURIComponent(file.text)}`);
}
const [{ en }, { zh }] = await Promise.all([load("en"), load("zh")]);

test("both languages have the same keys, with the same blanks and code", () => {
  const shape = (words) =>
    Object.entries(words).map(([key, text]) => [key, (text.match(/\{\w+\}|`[^`]*`/g) ?? []).sort()]);
  assert.deepEqual(shape(zh), shape(en));
});

test("every outcome and reason in the manual is explained", () => {
  const section = read("../../../docs/guide/operating.md")
    .split("\n## ")
    .find((text) => text.startsWith("Outcomes"));
  const firstCells = section
    .split("\n")
    .filter((line) => line.startsWith("| `") && !line.includes("` because |"))
    .map((line) => line.split("|")[1]);
  const names = firstCells.flatMap((cell) => cell.match(/(?<=`)\w+(?=`)/g));
  assert(names.includes("replied") && names.includes("internal_error"));
  assert.deepEqual(
    names.filter((name) => !en[`meaning.${name}`] && !en[`reason.${name}`]),
    [],
  );
});

test("the copy of marked is the locked version, unchanged", () => {
  assert(read(`${CONSOLE}/vendor/marked.js`) === read("../node_modules/marked/lib/marked.esm.js"));
  assert(read(`${CONSOLE}/vendor/marked.LICENSE.txt`) === read("../node_modules/marked/LICENSE"));
});

test("the copies of yaml and CodeMirror are built from the locked versions", () => {
  for (const [name, text] of Object.entries(vendored())) {
    assert(read(`${CONSOLE}/vendor/${name}`) === text, `run \`npm run vendor\` for ${name}`);
  }
});
