// The real binary, in a home folder of its own.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

/** Starts `$CLAW` with the YAML `config`, or in an empty home, and resolves once it has printed its address. */
export async function startGateway(config) {
  assert(process.env.CLAW, "set CLAW to the claw binary, or run `cargo xtask web`");
  const home = mkdtempSync(join(tmpdir(), "claw-console-"));
  const configFile = join(home, "claw.yaml");
  if (config !== undefined) writeFileSync(configFile, config);
  // No key or proxy of whoever runs the tests may reach it.
  const env = { PATH: process.env.PATH, HOME: home, CLAW_HOME: home };
  let child, exited;

  const gateway = {
    home,
    configFile,
    claw: (...words) => execFileSync(process.env.CLAW, words, { env, encoding: "utf8" }).trim(),

    async start() {
      child = spawn(process.env.CLAW, ["gateway"], { env, stdio: ["ignore", "pipe", "pipe"] });
      exited = once(child, "close");
      const said = [];
      await new Promise((resolve, reject) => {
        const hear = (line) => (line.startsWith("Open the console") ? resolve() : said.push(line));
        for (const input of [child.stdout, child.stderr]) createInterface({ input }).on("line", hear);
        exited.then(() => reject(new Error(`claw did not start:\n${said.join("\n")}`)), reject);
      });
      const { address, token } = JSON.parse(readFileSync(join(home, "gateway.json"), "utf8"));
      Object.assign(gateway, { url: `http://${address}`, token });
    },

    async kill() {
      child.kill("SIGKILL");
      await exited;
    },

    async stop() {
      await gateway.kill();
      rmSync(home, { recursive: true });
    },
  };
  await gateway.start();
  return gateway;
}
