import { cpSync, existsSync, readdirSync, rmSync } from "node:fs";
import { delimiter, join, relative } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { name as NAME } from "../../package.json";
import lock from "../../package-lock.json";
import { CLIS, Home, resourceBlock } from "../support/home.ts";
import { recipient } from "../support/keys.ts";
import { mustRun, ROOT, run, scratchFolder, start, waitFor } from "../support/process.ts";
import { startRegistry } from "../support/registry.ts";
import { startKeenauth } from "../support/stand-ins/keenauth.ts";
import { startVault } from "../support/vault.ts";

// The test run's PATH has the checkout's Bun, also under the name of Node. A user's has neither.
// That shim is shared by all checkouts, so it is told by its folder and not by where it points.
const PATH = process.env.PATH.split(delimiter)
  .filter((folder) => !/bun-node-|node_modules/.test(folder))
  .join(delimiter);
// npm keeps the real home, for its registry and its cache.
const npm = (args, cwd) =>
  mustRun(["npm", ...args, "--prefer-offline", "--no-audit"], { cwd, env: { ...process.env, PATH } });

async function pack(spec) {
  const folder = scratchFolder();
  return join(folder, (await npm(["pack", spec], folder)).stdout.trim());
}

const sources = {};
let vault, keenauth, registry, key;

beforeAll(async () => {
  // A repository of its own, so that changes are tested before they are committed.
  const repository = scratchFolder();
  const ignored = [".git", ".tools", "dist", "node_modules", "release"];
  cpSync(ROOT, repository, { recursive: true, filter: (path) => !ignored.includes(relative(ROOT, path)) });
  const author = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
  for (const args of [["init"], ["add", "."], [...author, "commit", "-m", "Test"]]) {
    await mustRun(["git", ...args], { cwd: repository, env: { PATH } });
  }

  // One cache for each source, so that each is built once.
  sources.tarball = { spec: await pack(ROOT), cache: scratchFolder() };
  sources["git URL"] = { spec: `git+file://${repository}`, cache: scratchFolder() };
  [vault, keenauth, registry, key] = await Promise.all([startVault(), startKeenauth(), startRegistry(), recipient()]);
  await vault.enableAuth("approle", "approle");
  await vault.api("POST", "auth/approle/role/app", {});
});

afterAll(() => Promise.all([vault, keenauth, registry].map((server) => server?.stop())));

async function installPackage(source, flags) {
  const { spec, cache } = sources[source];
  const services = { KEENAUTH_BASE_URL: keenauth.url, KEENAUTH_API_KEY: keenauth.credential };
  const home = new Home({ ...vault.env, ...registry.env, ...services, PATH, XDG_CACHE_HOME: cache });
  const prefix = scratchFolder();
  await npm(["install", ...flags, "--prefix", prefix, spec], prefix);
  return {
    home,
    prefix,
    command: join(prefix, flags.includes("-g") ? "bin" : "node_modules/.bin", NAME),
    options: { cwd: home.path, env: home.env },
    remove: () => npm(["uninstall", ...flags, "--prefix", prefix, NAME], prefix),
  };
}

async function expectBothHalves(home, cli) {
  const module = await home.module(
    cli,
    `module "private" { source = "${registry.source}" }\n` +
      resourceBlock("keenauth_directory_token", { directory_id: keenauth.addParent(), public_key: key.pem }) +
      resourceBlock("sealed_approle_secret_id", { role_name: "app", public_key: key.pem }),
  );
  await module.apply();
  const plaintext = (type) => key.decrypt(module.attributes(type).encrypted_token);
  expect(keenauth.works(await plaintext("keenauth_directory_token"))).toBe(true);
  const secret_id = await plaintext("sealed_approle_secret_id");
  expect((await vault.request("POST", "auth/approle/role/app/secret-id/lookup", { secret_id })).status).toBe(200);
}

test.each([
  ["tarball", "-g --ignore-scripts"],
  ["tarball", "--save"],
  ["git URL", "--save"],
  ["git URL", "-g"],
])(
  "from a %s with %s, both halves work and outlive the package",
  async (source, flags) => {
    const { home, prefix, command, options, remove } = await installPackage(source, flags.split(" "));
    home.write("bunfig.toml", 'preload = ["./not-for-the-build.js"]');
    await mustRun(["chmod", "-R", "a-w", prefix]);
    const installed = await run([command, "install", `--vault-path=${await vault.mount()}/tf`], options);
    await mustRun(["chmod", "-R", "u+w", prefix]);
    expect(installed).toMatchObject({ status: 0, stdout: expect.stringContaining("sealed provider") });
    await mustRun([command, "store", registry.host], { ...options, input: JSON.stringify({ token: registry.token }) });
    await expectBothHalves(home, CLIS[0]);

    await remove();
    expect(existsSync(command)).toBe(false);
    await expectBothHalves(home, CLIS[1]);
  },
  600_000,
);

describe("the package's command", () => {
  let home, prefix, command, options;
  const exec = (script) => [command, "--vault-path=secret/tf", "exec", "--", "sh", "-c", script];

  beforeAll(async () => {
    ({ home, prefix, command, options } = await installPackage("tarball", ["--ignore-scripts"]));
    await mustRun([command, "--version"], options);
  });

  test("passes on stdin, output and status, and adds nothing", async () => {
    const result = await run(exec("cat; echo problem >&2; exit 7"), { ...options, input: "text" });
    expect(result).toMatchObject({ status: 7, stdout: "text", stderr: "problem\n" });
  });

  test.each(["INT", "TERM", "HUP"])("passes on SIG%s", async (signal) => {
    const { child, done } = start(exec(`trap 'exit 42' ${signal}; touch ${signal}; read line`), {
      ...options,
      input: new ReadableStream(),
    });
    await waitFor("the command", () => existsSync(home.file(signal)));
    child.kill(`SIG${signal}`);
    expect((await done).status).toBe(42);
  });

  test("ends by the signal that ended the helper", async () => {
    const { child, done } = start(exec("kill -TERM $$"), options);
    await done;
    expect(child.signalCode).toBe("SIGTERM");
  });

  test("builds changed source anew, keeps nothing of a failure, and says when Bun is missing", async () => {
    const builds = () => readdirSync(join(sources.tarball.cache, NAME));
    const before = builds();
    await Bun.write(join(prefix, "node_modules", NAME, "src/helper/main.ts"), "not TypeScript");
    const failure = (text) => ({ status: 1, stdout: "", stderr: expect.stringContaining(text) });
    expect(await run([command, "--version"], options)).toMatchObject(failure("The build ended with status 1"));
    expect(builds()).toEqual(before);

    rmSync(join(prefix, "node_modules/@oven"), { recursive: true });
    expect(await run([command, "--version"], options)).toMatchObject(failure("with its optional dependencies"));
  });
});

test("the lock file names no registry", () => {
  expect(Object.values(lock.packages).filter(({ resolved }) => resolved)).toEqual([]);
});

test.each(["compile", "test", "demo", "bench"])("`npm run %s` builds under ignore-scripts too", async (script) => {
  const checkout = new Home();
  cpSync(join(ROOT, "package.json"), checkout.file("package.json"));
  checkout.write("scripts/setup.js", "");
  checkout.write("node_modules/.bin/bun", '#!/bin/sh\necho "bun $*"', 0o755);
  const { stdout } = await npm(["run", "-s", script, "--ignore-scripts"], checkout.path);
  expect(stdout).toMatch(/^bun scripts\/build\.ts\n/);
});
