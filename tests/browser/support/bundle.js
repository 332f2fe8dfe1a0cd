// Makes the console's copies of its libraries. `npm run vendor` writes them, and a test checks them.

import { buildSync } from "esbuild";
import { readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

/** Returns the text of each file, by its name. A library exports what its file under types/vendor does. */
export function vendored() {
  const files = {};
  for (const name of ["codemirror", "yaml"]) {
    const contents = readFileSync(here(`../types/vendor/${name}.d.ts`), "utf8");
    const { outputFiles, metafile } = buildSync({
      stdin: { contents, resolveDir: here(".."), loader: "ts" },
      absWorkingDir: here(".."),
      bundle: true,
      format: "esm",
      minify: true,
      metafile: true,
      write: false,
    });
    const folders = Object.keys(metafile.inputs).flatMap(
      (path) => /^node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? [],
    );
    const licence = (folder) =>
      `${folder.replace("node_modules/", "")}\n\n${readFileSync(here(`../${folder}/LICENSE`), "utf8")}`;
    files[`${name}.js`] = outputFiles[0].text;
    files[`${name}.LICENSE.txt`] = [...new Set(folders)].sort().map(licence).join("\n\n");
  }
  return files;
}

if (process.argv[1] === here("bundle.js")) {
  for (const [name, text] of Object.entries(vendored())) {
    writeFileSync(here(`../../../crates/claw-gateway/console/vendor/${name}`), text);
  }
}
