import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { platformName } from "../../../src/core/platform.ts";
import { mustRun, scratchFolder, unique } from "../process.ts";

export const FICKLE = "example.com/test/fickle";

export const MISBEHAVIOURS = [
  "an error that echoes the secret",
  "an error with state",
  "a warning that echoes the secret",
  "the secret in its id",
  "the secret in its private bytes",
  "the secret in base64",
  "the secret on stderr and stdout",
  "a crash",
  "a hang",
];

function isRunning(pid) {
  const state = Bun.spawnSync(["ps", "-o", "stat=", "-p", String(pid)]).stdout.toString();
  return /^[^Z]/.test(state.trim());
}

/** The service behind the fickle provider, which holds its keys and tells it when to misbehave. */
export async function startFickle() {
  const program = join(scratchFolder(), "fickle");
  const env = { PATH: process.env.PATH, BUN_BE_BUN: "1" };
  const bun = join(import.meta.dirname, "../../../node_modules/.bin/bun");
  // The tests start it hundreds of times, so it is compiled to bytecode.
  await mustRun(
    [
      bun,
      "build",
      "--compile",
      "--bytecode",
      "--format=esm",
      `--outfile=${program}`,
      join(import.meta.dirname, "main.ts"),
    ],
    { env },
  );

  const keys = new Map();
  const newSecrets = () => {
    const secrets = { secret: `fk_${crypto.randomUUID()}`, pin: unique("pin") };
    cloud.minted.push(...Object.values(secrets));
    return secrets;
  };
  let planned;

  // A key's secrets are shown only as they are made.
  function act({ operation, account, id: givenId, name, note, generation }) {
    const id = operation === "create" ? unique("key") : givenId.replace(/\/.*/, "");
    if (operation === "create") keys.set(id, { id, name, account });
    const key = keys.get(id);
    if (key?.account !== account) return undefined;
    const renews = operation === "create" || (operation === "update" && key.generation !== generation);
    const shown = renews ? newSecrets() : {};
    if (operation !== "read") Object.assign(key, { note, generation }, shown);
    if (operation === "delete") keys.delete(id);
    return { secret: key.secret, state: { id, note: key.note, generation: key.generation, ...shown } };
  }

  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      const call = await request.json();
      cloud.calls.push(call);
      const fault = planned?.operation === call.operation ? planned : undefined;
      if (fault) planned = undefined;
      const key = act(call);
      await fault?.meanwhile?.();
      return Response.json({ key, fault: fault?.name });
    },
  });

  const cloud = {
    keys,
    calls: [],
    minted: [],
    live: (name) => [...keys.values()].filter((key) => key.name === name).map(({ id }) => id),
    works: (secret) => [...keys.values()].some((key) => key.secret === secret),
    /** The next operation of this kind is carried out, and then meets the fault. `meanwhile` runs in between. */
    misbehave(operation, name, meanwhile) {
      planned = { operation, name, meanwhile };
    },
    behave() {
      planned = undefined;
    },
    runningChildren: () => [...new Set(cloud.calls.map(({ pid }) => pid))].filter(isRunning),
    /** Puts a release of the provider into a folder that is laid out as a mirror. */
    install(mirror, release = "1.0.0") {
      const folder = join(mirror, FICKLE, release, platformName(process));
      mkdirSync(folder, { recursive: true });
      const script = `#!/bin/sh\nFICKLE_URL=${server.url} FICKLE_RELEASE=${release} exec '${program}'\n`;
      writeFileSync(join(folder, `terraform-provider-fickle_v${release}`), script, { mode: 0o755 });
    },
    stop: () => server.stop(true),
  };
  return cloud;
}
