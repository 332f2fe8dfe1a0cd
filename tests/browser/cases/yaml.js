import assert from "node:assert/strict";
import { test } from "node:test";

import { stage } from "../support/stage.js";

const FILE = `# The top.
gateway: { language: zh,   token: \${TOKEN} } # Flow.

providers: # Empty.
agents:
    defaults:
        model: a/b   # Mine.
    list:
    -   id: lead
        name: |
            Two
            lines
    - { id: back }
channels:
  onebot:
    admins:
      - 900000000000000001 # Mei
      - "2" # Bo

# The end.
`;

/** Applies each of `edits` to `text` on its own, in the browser. */
const apply = (page, text, edits) =>
  page.evaluate(
    async ([text, edits]) => {
      const { edited, NotEditable } = await import("/console/lib/yaml-edit.js");
      return edits.map(([path, value]) => {
        try {
          return edited(text, path, value);
        } catch (error) {
          return error instanceof NotEditable ? "refused" : error.stack;
        }
      });
    },
    [text, edits],
  );

test("an edit changes its own characters and no others", async (t) => {
  const { page } = await stage(t, { hash: "#/log" });
  const cases = [
    [["gateway", "language"], "en", "language: zh", "language: en"],
    [["gateway", "language"], undefined, "language: zh,   ", ""],
    [["gateway", "token"], undefined, ",   token: ${TOKEN}", ""],
    [["gateway", "hosts"], ["a.b"], "${TOKEN} }", "${TOKEN}, hosts: [a.b] }"],
    [["providers", "深度", "stream"], false, "# Empty.", "# Empty.\n  深度:\n    stream: false"],
    [["agents", "defaults", "model"], 'no: #"\n', "a/b", String.raw`"no: #\"\n"`],
    [
      ["agents", "defaults", "budget", "cost_per_day"],
      2.5,
      "# Mine.",
      "# Mine.\n        budget:\n          cost_per_day: 2.5",
    ],
    [["agents", "list", 0, "id"], undefined, "id: lead\n        ", ""],
    [["agents", "list", 0, "name"], "no", "|\n            Two\n            lines", '"no"'],
    [["agents", "list", 1], undefined, "    - { id: back }\n", ""],
    [["agents", "list", 2], { id: "new" }, "{ id: back }", "{ id: back }\n    - { id: new }"],
    [["channels", "onebot", "admins"], ["900000000000000001", "3"], '"2" # Bo', '"3"'],
    [["hooks", 0, "name"], "x", "# Bo", "# Bo\nhooks:\n  - { name: x }"],
  ];
  const results = await apply(page, FILE, cases);
  cases.forEach(([path, , before, after], index) =>
    assert.equal(
      results[index],
      FILE.replace(before, () => after),
      path.join(),
    ),
  );

  for (const [text, kept] of [
    ["", ""],
    ["{}\n", ""],
    ["# Only this.", "# Only this.\n"],
  ]) {
    assert.deepEqual(await apply(page, text, [[["a", "b"], 1]]), [`${kept}a:\n  b: 1\n`]);
  }
  const shared = "a: &both { x: 1 }\nb: *both\nc: { <<: *both }\n";
  const edits = [
    [["a", "x"], 2],
    [["b", "y"], 2],
    [["c", "x"], undefined],
    [["c", "x"], 2],
  ];
  assert.deepEqual(await apply(page, shared, edits), [
    "refused",
    "refused",
    "refused",
    shared.replace("*both }", "*both, x: 2 }"),
  ]);
});

test("any run of edits is accepted, reads back, and keeps the comments around it", async (t) => {
  const { page } = await stage(t, { hash: "#/log" });
  const fault = await page.evaluate(async (file) => {
    const { edited, read, valueAt } = await import("/console/lib/yaml-edit.js");
    let seed = 7;
    const pick = (items) => items[(seed = (seed * 48271) % 2147483647) % items.length];
    for (let run = 0; run < 60; run++) {
      let text = file;
      for (let step = 0; step < 12; step++) {
        const path = [];
        for (let node = read(text); node && typeof node === "object"; node = node[path.at(-1)]) {
          path.push(
            Array.isArray(node) ? pick([...node.keys(), node.length]) : pick([...Object.keys(node), "k", "a: b"]),
          );
          if (pick([true, false, false, false])) break;
        }
        const value = pick([undefined, "word", "- #, }", "", {}, { k: ["1"] }, ["x", "y"], [{ id: "z" }]]);
        const where = JSON.stringify({ text, path, value });
        try {
          text = edited(text, path, value);
        } catch {
          return where;
        }
        const isRight = typeof value !== "string" || valueAt(read(text), path) === value;
        if (!isRight || !text.includes("# The top.") || !text.includes("# The end.")) return where;
      }
    }
    return null;
  }, FILE);
  assert.equal(fault, null);
});
