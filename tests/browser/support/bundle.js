// Makes the console's copy of the yaml library. `npm run vendor` writes it, and a test checks it.

import { buildSync } from "esbuild";
import { copyFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

export function bundleYaml() {
  const contents = 'export { isCollection, isMap, isPair, isScalar, isSeq, parseDocument } from "yaml";';
  const options = {
    stdin: { contents, resolveDir: here("..") },
    bundle: true,
    format: "esm",
    minify: true,
    write: false,
  };
  return buildSync(options).outputFiles[0].text;
}

if (process.argv[1] === here("bundle.js")) {
  const vendor = here("../../../crates/claw-gateway/console/vendor");
  writeFileSync(`${vendor}/yaml.js`, bundleYaml());
  copyFileSync(here("../node_modules/yaml/LICENSE"), `${vendor}/yaml.LICENSE.txt`);
}
