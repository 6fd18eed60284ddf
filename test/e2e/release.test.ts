import { linkSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { dependencies, version } from "../../package.json";
import lock from "../../package-lock.json";
import { fetchBun, hostPlatform } from "../../scripts/release-platforms.ts";
import { entry, writeZip } from "../../scripts/release-zip.ts";
import { tool } from "../../scripts/tools.ts";
import { CLIS, Home, Module, resourceBlock } from "../support/home.ts";
import { recipient } from "../support/keys.ts";
import { mustRun, ROOT, run, scratchFolder } from "../support/process.ts";
import { startRegistry } from "../support/registry.ts";
import { startKeenauth } from "../support/stand-ins/keenauth.ts";
import { startVault } from "../support/vault.ts";

const HELPER = "terraform-credentials-vault";
const TYPES = ["keenauth", "sealed"];
const [HOST, OTHER] = [hostPlatform(), "windows_amd64"];
const [out, mirror] = [scratchFolder(), scratchFolder()];
const archive = (name, platform) => join(out, `${name}_${version}_${platform}.zip`);
const release = (...args) => [process.execPath, join(ROOT, "scripts/release.ts"), "--out", out, ...args];
const unzip = async (...args) => (await mustRun(["unzip", ...args])).stdout;
const namesIn = async (zip) => (await unzip("-Z1", zip)).trim().split("\n");

let vault, keenauth, registry, key, services, home;

const configuration = () =>
  resourceBlock("keenauth_directory_token", { directory_id: keenauth.addParent(), public_key: key.pem }) +
  resourceBlock("sealed_approle_secret_id", { role_name: "app", public_key: key.pem });

beforeAll(async () => {
  // In two parts, as the workflow builds it.
  for (const platform of [HOST, OTHER]) await mustRun(release("--platform", platform), { cwd: out });
  for (const type of TYPES) {
    const folder = join(mirror, "terraform.local/local", type);
    mkdirSync(folder, { recursive: true });
    const zips = [HOST, OTHER].map((platform) => archive(`terraform-provider-${type}`, platform));
    for (const zip of zips) linkSync(zip, join(folder, basename(zip)));
  }

  [vault, keenauth, registry, key] = await Promise.all([startVault(), startKeenauth(), startRegistry(), recipient()]);
  await vault.enableAuth("approle", "approle");
  await vault.api("POST", "auth/approle/role/app", {});

  services = { ...vault.env, KEENAUTH_BASE_URL: keenauth.url, KEENAUTH_API_KEY: keenauth.credential };
  // An empty PATH holds no Node and no Bun.
  home = new Home({ ...registry.env, ...services, PATH: scratchFolder() });
  await unzip(archive(HELPER, HOST), "-d", home.file("unpacked"));
  await mustRun([home.file(`unpacked/${HELPER}`), "install", "--vault-path=secret/tf"], { env: home.env });
}, 600_000);

afterAll(() => Promise.all([vault, keenauth, registry].map((server) => server?.stop())));

describe.each(CLIS)("%s, after install from the unpacked archive", (cli) => {
  test("gets its token from Vault and runs both providers", async () => {
    await vault.write("secret", `tf/${registry.host}`, { token: registry.token });
    const module = await home.module(cli, `module "private" { source = "${registry.source}" }\n${configuration()}`);
    await module.apply();
    const plaintext = (type) => key.decrypt(module.attributes(type).encrypted_token);
    expect(keenauth.works(await plaintext("keenauth_directory_token"))).toBe(true);
    const secret_id = await plaintext("sealed_approle_secret_id");
    expect((await vault.request("POST", "auth/approle/role/app/secret-id/lookup", { secret_id })).status).toBe(200);
  });

  test("accepts a team's lock file that was made from the zips", async () => {
    const lead = new Home();
    const original = new Module(lead, await tool(cli)).set(configuration());
    await original.must("providers", "lock", `-fs-mirror=${mirror}`, `-platform=${HOST}`, `-platform=${OTHER}`);
    const lockFile = lead.read(`${original.name}/.terraform.lock.hcl`);
    expect(new Set(lockFile.match(/"h1:.*"/g)).size).toBe(TYPES.length * 2);

    const clone = new Module(home, await tool(cli)).set(configuration());
    clone.write(".terraform.lock.hcl", lockFile.replaceAll(/"h1:..../g, '"h1:0000'));
    expect((await clone.run("init", "-lockfile=readonly")).text).toContain("checksums");
    clone.write(".terraform.lock.hcl", lockFile);
    await clone.must("init", "-lockfile=readonly");
    expect((await clone.plan()).status).toBe(2);
  });
});

test.each(CLIS)("%s runs the providers from a packed mirror", async (cli) => {
  const user = new Home(services);
  user.write(".terraformrc", `provider_installation {\n  filesystem_mirror {\n    path = "${mirror}"\n  }\n}\n`);
  expect((await (await user.module(cli, configuration())).plan()).status).toBe(2);
});

test("the sums cover every file, and shasum agrees with them", async () => {
  const files = readdirSync(out);
  const sums = files.filter((file) => file.endsWith(`_${version}_SHA256SUMS`));
  const { stdout } = await mustRun(["shasum", "-a", "256", "-c", ...sums], { cwd: out });
  expect(sums).toHaveLength(3);
  const summed = files.filter((file) => !sums.includes(file));
  expect(stdout.match(/^.*(?=: OK$)/gm).sort(), "the files that shasum verified").toEqual(summed.sort());
});

test.each(TYPES)("%s has the files that a registry expects", async (type) => {
  const name = `terraform-provider-${type}`;
  const manifest = await Bun.file(join(out, `${name}_${version}_manifest.json`)).json();
  expect(manifest).toEqual({ version: 1, metadata: { protocol_versions: ["6.0"] } });
  expect(await namesIn(archive(name, HOST))).toEqual([`${name}_v${version}`]);
  expect(await namesIn(archive(name, OTHER))).toEqual([`${name}_v${version}.exe`]);
  expect(await unzip("-Z", archive(name, HOST))).toContain("-rwxr-xr-x");
});

test("the Windows archive holds Windows executables", async () => {
  const folder = scratchFolder();
  await unzip(archive(HELPER, OTHER), "-d", folder);
  for (const name of [HELPER, ...TYPES.map((type) => `terraform-provider-${type}`)]) {
    expect(
      await Bun.file(join(folder, `${name}.exe`))
        .slice(0, 2)
        .text(),
    ).toBe("MZ");
  }
});

test("the licences are ours, Bun's and those of what is bundled", async () => {
  const notices = home.read("unpacked/THIRD_PARTY_LICENSES");
  const listed = notices.match(/(?<=^==== )\S+/gm);
  const libraries = Object.keys(dependencies).filter((name) => !["bun", "@types/bun"].includes(name));
  expect(listed).toEqual(expect.arrayContaining([...libraries, "asn1js", "Bun"]));
  // Installed with node-vault, but left out of the build.
  expect(listed).not.toContain("axios");
  expect(notices).toContain(readFileSync(join(ROOT, "node_modules/node-vault/LICENSE"), "utf8").trim());
  expect(notices).toMatch(/Copyright .* Google Inc/);
  expect(notices).toContain("TERMS AND CONDITIONS FOR USE, REPRODUCTION, AND DISTRIBUTION");
  expect(home.read("unpacked/LICENSE")).toBe(readFileSync(join(ROOT, "LICENSE"), "utf8"));
  for (const type of TYPES) {
    const listing = await unzip("-l", archive(`terraform-provider-${type}`, HOST));
    expect(listing).toMatch(/Mozilla Public License.*==== @connectrpc\/connect .*==== Bun /s);
  }
});

test("a zip records no time of its own", async () => {
  const zip = join(scratchFolder(), "test.zip");
  await writeZip(zip, [entry("file", Buffer.from("text"), 0o644)]);
  expect(await unzip("-ZT", zip)).toContain("20000101.000000 file");
});

test("a Bun that differs from the lock file is refused", async () => {
  const changed = structuredClone(lock);
  changed.packages["node_modules/@oven/bun-windows-x64"].integrity = "sha512-other";
  await expect(fetchBun(OTHER, scratchFolder(), changed)).rejects.toThrow("package-lock.json records sha512-other");
});

test("an unknown platform is refused, with the known ones", async () => {
  const { status, stderr } = await run(release("--platform", "plan9_amd64"));
  expect(status).toBe(1);
  expect(stderr).toContain("linux_arm64_musl");
});
