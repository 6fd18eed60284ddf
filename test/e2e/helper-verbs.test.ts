import * as fc from "fast-check";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { version } from "../../package.json";
import { tool } from "../../scripts/tools.ts";
import { startProxy } from "../support/fault-proxy.ts";
import { Home } from "../support/home.ts";
import { HELPER, peakBytes, run, runInTerminal, start } from "../support/process.ts";
import { grants, startVault } from "../support/vault.ts";

const HOST = "app.terraform.io";
const SILENT = { status: 0, stdout: "", stderr: "" };
const failure = (cause) => ({ status: 1, stdout: "", stderr: expect.stringMatching(cause) });

describe.each(["vault", "vault-1.19"])("on %s", (release) => {
  let vault;
  let home;
  let mount;
  beforeAll(async () => {
    vault = await startVault({ version: release, tls: false });
  });
  afterAll(() => vault.stop());
  beforeEach(async () => {
    home = new Home(vault.env);
    mount = await vault.mount();
  });

  const call = (verb, { host = HOST, path = `${mount}/tf`, flags = [], ...options } = {}) =>
    home.helper([`--vault-path=${path}`, ...flags, verb, host], options);
  const store = (value, options) =>
    call("store", { input: typeof value === "string" ? value : JSON.stringify(value), ...options });
  const got = async (options) => JSON.parse((await call("get", options)).stdout);
  const under = async (table) => ({ env: { VAULT_TOKEN: await vault.tokenFor(grants(table)) } });

  test("store replaces the whole object, get prints it, and forget removes every version", async () => {
    expect(await call("get")).toMatchObject({ ...SILENT, stdout: "{}\n" });
    expect(await store({ token: "first", organization: "acme" })).toMatchObject(SILENT);
    const second = { token: "second", nested: { list: [1, null, true] } };
    await store(second);
    expect(await got()).toEqual(second);
    expect(
      (await run([await tool(release), "kv", "get", "-field=token", `${mount}/tf/${HOST}`], { env: home.env })).stdout,
    ).toBe("second");
    expect(await call("forget")).toMatchObject(SILENT);
    expect((await vault.request("GET", `${mount}/data/tf/${HOST}?version=1`)).status).toBe(404);
    expect(await got()).toEqual({});
    expect(await call("forget")).toMatchObject(SILENT);
  });

  test("a deleted or destroyed version is nothing, and can be stored over where check-and-set is required", async () => {
    const path = `${await vault.mount({ config: { cas_required: true } })}`;
    await store({ token: "a" }, { path });
    await vault.api("DELETE", `${path}/data/${HOST}`);
    expect(await got({ path })).toEqual({});
    await store({ token: "b" }, { path });
    await vault.api("POST", `${path}/destroy/${HOST}`, { versions: [2] });
    expect(await got({ path })).toEqual({});
    await store({ token: "c" }, { path });
    expect(await got({ path })).toEqual({ token: "c" });
  });

  test("each spelling of the folder is the same secret, in a nested mount too", async () => {
    const nested = await vault.mount({ path: `team/a/${mount}` });
    await store({ token: "t" }, { path: `${nested}/tf` });
    for (const path of [`/${nested}/data/tf`, `${nested}/tf/`, ` ${nested}//tf`]) {
      expect(await got({ path })).toEqual({ token: "t" });
    }
    const { stdout } = await home.helper(["get", HOST], { env: { TF_TOKEN_VAULT_PATH: `${nested}/tf` } });
    expect(stdout).toBe('{"token":"t"}\n');
    expect((await home.helper(["-vault-path", `${nested}/data/tf`, "get", HOST])).stdout).toBe(stdout);
  });

  test("a folder that is named data is found", async () => {
    await store({ token: "t" }, { path: `${mount}/team/data/x y%#?` });
    expect(await got({ path: `${mount}/team/data/x y%#?` })).toEqual({ token: "t" });
    expect((await vault.api("GET", `${mount}/metadata/team/data?list=true`)).data.keys).toEqual(["x y%#?/"]);
  });

  test("get under a data/ path is one connection and one request, and a second confirms that there is none", async () => {
    await store({ token: "t" });
    const proxy = await startProxy(vault.url);
    for (const host of [HOST, "registry.terraform.io"]) {
      await call("get", { host, path: `${mount}/data/tf`, env: { VAULT_ADDR: proxy.url } });
    }
    expect(proxy.lines()).toEqual([
      `GET /v1/${mount}/data/tf/${HOST}`,
      `GET /v1/${mount}/data/tf/registry.terraform.io`,
      `GET /v1/sys/internal/ui/mounts/${mount}/data/tf`,
    ]);
    expect(proxy.connections).toBe(2);
    await proxy.stop();
  });

  test("an entity template gives each person a folder, and a token without an entity none", async () => {
    const path = `${mount}/data/{{identity.entity.id}}`;
    const policy = await vault.policy(grants({ [`${path}/*`]: ["create", "read", "update"] }));
    const [ann, bob] = [await vault.person([policy]), await vault.person([policy])];
    await store({ token: "ann's" }, { path, env: { VAULT_TOKEN: ann.token } });
    expect(await vault.read(mount, `${ann.entity}/${HOST}`)).toEqual({ token: "ann's" });
    expect(await got({ path, env: { VAULT_TOKEN: ann.token } })).toEqual({ token: "ann's" });
    expect(await got({ path, env: { VAULT_TOKEN: bob.token } })).toEqual({});
    expect(await call("get", { path })).toMatchObject(failure(/no entity/));
    expect(await call("get", { path: `${mount}/{{identity.entity.name}}` })).toMatchObject(failure(/unknown template/));
  });

  test("each failure names its cause and the next step", async () => {
    const v1 = await vault.mount({ version: 1 });
    await vault.api("POST", `${v1}/data/tf/${HOST}`, { token: "t" });
    const elsewhere = await under({ [`${mount}/data/other/*`]: ["read"] });
    const cases = [
      [
        { env: { VAULT_TOKEN: "hvs.bogus-token-value" } },
        /expired or is not valid.*VAULT_TOKEN, or unset it and run `vault login/,
      ],
      [{ env: { VAULT_TOKEN: "" }, path: `${mount}/data/tf` }, /No Vault token was found.*vault login/],
      [{ env: { VAULT_TOKEN: "" } }, /No Vault token was found.*vault login/],
      [elsewhere, new RegExp(`denied access to ${mount}/data/tf/${HOST}, which needs "read"`)],
      [{ path: "nowhere/tf" }, /no mount at nowhere\/tf.*vault secrets list/],
      [{ path: "nowhere/data/tf" }, /No Vault mount serves.*vault secrets list/],
      [{ path: `${v1}/tf` }, /KV v1/],
      [{ path: `${v1}/data/tf` }, /KV v1/],
      [{ path: `${v1}/data/tf`, host: "absent.example" }, /KV v1/],
      [{ path: "cubbyhole/data/tf" }, /cubbyhole mount/],
      [{ path: "cubbyhole/tf" }, /cubbyhole mount/],
      [{ path: `${mount}/../sys` }, /not a Vault path/],
      [{ env: { VAULT_ADDR: "http://127.0.0.1:1" } }, /refused.*VAULT_ADDR/],
    ];
    for (const [options, cause] of cases) expect(await call("get", options)).toMatchObject(failure(cause));
    expect(await home.helper(["get", HOST])).toMatchObject(failure(/--vault-path/));
  });

  test("store and forget refuse KV v1, and forget fails without delete on metadata", async () => {
    const path = `${await vault.mount({ version: 1 })}/data/tf`;
    expect(await store({ token: "t" }, { path })).toMatchObject(failure(/KV v1/));
    expect(await call("forget", { path })).toMatchObject(failure(/KV v1/));
    await store({ token: "t" });
    const limited = await under({ [`${mount}/data/*`]: ["read", "delete"] });
    expect(await call("forget", limited)).toMatchObject(failure(/metadata\/tf.*"delete"/));
    expect(await store({ token: "u" }, limited)).toMatchObject(failure(/"create" and "update"/));
    expect(await got()).toEqual({ token: "t" });
  });

  test("what would not come back equal is refused before anything is written", async () => {
    const nest = (depth) => `${'{"a":'.repeat(depth)}1${"}".repeat(depth)}`;
    const refused = [
      ["", /not a JSON object/],
      ['["s3cret-value"]', /not a JSON object/],
      ['{"token": s3cret-value}', /not a JSON object/],
      ['{"token":"s3cret-value","\\u0074oken":"b"}', /twice/],
      ['{"n":9007199254740993}', /round/],
      ['{"n":1e400}', /round/],
      ['{"n":1e-400}', /round/],
      ['{"s":"\\ud800"}', /surrogate/],
      [nest(65), /64 levels/],
      [JSON.stringify({ list: Array(10_001).fill(0) }), /10000 entries/],
      [JSON.stringify({ token: "x".repeat(256 * 1024) }), /256 KiB/],
    ];
    for (const [input, cause] of refused) {
      const result = await store(input);
      expect(result).toMatchObject(failure(cause));
      expect(result.stderr).not.toContain("s3cret");
    }
    expect(await call("store", { input: Buffer.from('{"a":"\xff"}', "latin1") })).toMatchObject(failure(/UTF-8/));
    expect((await vault.request("GET", `${mount}/metadata/tf/${HOST}`)).status).toBe(404);

    const atTheLimits = [
      nest(64),
      JSON.stringify({ list: Array(10_000).fill(0) }),
      JSON.stringify({ token: "x".repeat(256 * 1024 - 12) }),
    ];
    for (const input of [
      ...atTheLimits,
      "{}",
      '{"__proto__":{"a":"\\u0000"},"n":1.0}',
      '\ufeff {\r\n"token": "t"\r\n}\r\n',
    ]) {
      expect(await store(input)).toMatchObject(SILENT);
      expect(Bun.deepEquals(await got(), JSON.parse(input.trim()), true)).toBe(true);
    }
  });

  test("whatever store accepts, get returns equal", async () => {
    const objects = fc.dictionary(fc.string({ unit: "binary" }), fc.jsonValue({ stringUnit: "binary" }));
    const roundTrip = async (value) => {
      const input = JSON.stringify(value);
      expect(await store(input)).toMatchObject(SILENT);
      expect(await got()).toEqual(JSON.parse(input));
    };
    await fc.assert(fc.property(objects, roundTrip), { numRuns: 40 });
  });

  test.each([false, true])(
    "50 parallel stores leave one whole object (check-and-set required: %s)",
    async (cas_required) => {
      const path = await vault.mount({ config: { cas_required } });
      const values = Array.from({ length: 50 }, (_, n) => ({ token: `token-${n}`, [`key-${n}`]: n }));
      const results = await Promise.all(values.map((value) => store(value, { path })));
      expect(results.filter(({ status }) => status !== 0)).toEqual([]);
      expect(values).toContainEqual(await got({ path }));
    },
  );

  test("outside --hosts, get answers without Vault and store fails", async () => {
    const flags = ["--hosts=app.terraform.io, *.corp.example"];
    const env = { VAULT_ADDR: "http://127.0.0.1:1" };
    for (const host of ["registry.terraform.io", "corp.example", "evilcorp.example"]) {
      expect(await call("get", { host, flags, env })).toMatchObject({ ...SILENT, stdout: "{}\n" });
      expect(await store({ token: "t" }, { host, flags })).toMatchObject(failure(/outside --hosts/));
    }
    for (const host of [HOST, "a.b.corp.example", "a.corp.example:8443"]) {
      expect(await store({ token: "t" }, { host, flags })).toMatchObject(SILENT);
    }
  });

  test("a host is one key, as the CLIs spell it", async () => {
    for (const [host, key] of [
      ["localhost:8443"],
      ["example.com."],
      ["Example.ORG:443", "example.org"],
      ["bücher.example", "xn--bcher-kva.example"],
    ]) {
      await store({ token: host }, { host });
      expect(await vault.read(mount, `tf/${key ?? host}`)).toEqual({ token: host });
    }
    for (const host of [
      "",
      "..",
      "../x",
      "a/b",
      "a%2Fb",
      "a?b",
      "a b",
      "a\n",
      "https://a.example",
      "a:99999",
      "\x1b[2J",
    ]) {
      const result = await call("get", { host });
      expect(result).toMatchObject(failure(/not a host name/));
      expect(result.stderr).not.toContain("\x1b");
    }
  });

  test("--verbose traces each request, and no secret", async () => {
    const { stderr } = await store({ token: "s3cret" }, { flags: ["--verbose"] });
    expect(stderr).toMatch(/GET \S+\/mounts\/\S+ 200 in \d+ ms\n.*GET \S+ 404 in.*POST \S+app\.terraform\.io 200 in/s);
    const traced = await call("get", { flags: ["--verbose"] });
    expect(traced.stdout).toBe('{"token":"s3cret"}\n');
    expect(stderr + traced.stderr).not.toMatch(new RegExp(`s3cret|${vault.token}`));
  });

  test("a sealed Vault is an error for every verb", async () => {
    const sealed = await startVault({ version: release, tls: false });
    await sealed.api("POST", "sys/seal");
    for (const verb of ["get", "store", "forget"]) {
      expect(await call(verb, { path: "secret/data/tf", env: sealed.env, input: "{}" })).toMatchObject(
        failure(/is sealed.*unseal/),
      );
    }
    await sealed.stop();
  });
});

describe("the command line", () => {
  const home = new Home();

  test.each([
    [["--vault-path=a/b", "rotate", HOST], /Unknown verb/],
    [["--vault-path=a/b", "list", HOST], /flags only/],
    [["--vault-path=a/b", "exec", HOST], /Put --/],
    [["--vault-pth=a/b", "get", HOST], /Unknown flag in argument 1\. Did you mean --vault-path\?/],
    [["--vault-path=", "get", HOST], /needs a value/],
    [["--vault-path=a/b", "--json", "get", HOST], /Unknown flag in argument 2.*--help/],
    [["--vault-path=a/b", "--help", "forget", HOST], /Unknown flag in argument 2/],
    [["--version", "get", HOST], /Unknown flag in argument 1/],
    [["list", "--dry-run"], /Unknown flag in argument 2/],
    [["--vault-path=a/mine", "--vault-path=a/team", "get", HOST], /--vault-path is given twice/],
    [["list", "--json", "-json"], /--json is given twice/],
    [["--vault-path=a/b", "get"], /takes one host/],
    [["--vault-path=a/b", "get", HOST, "more"], /takes one host/],
    [["--vault-path=a/b", "--role=ci", "get", HOST], /Add --auth/],
    [[], /--help/],
  ])("%j fails", async (args, cause) => {
    expect(await home.helper(args)).toMatchObject(failure(cause));
  });

  test("--help and --version work", async () => {
    expect((await home.helper(["get", "--help"])).stdout).toMatch(/USAGE .* get .*<HOST>/);
    expect(await home.helper(["--help"])).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(/--vault-path.*forget.*doctor/s),
    });
    expect((await home.helper(["reveal", "-h"])).stdout).toContain("--key");
    expect((await home.helper(["--version"])).stdout).toBe(`terraform-credentials-vault ${version}\n`);
  });

  test.each([["--misspelt"], ["--vault-path"], ["--vault-path=a/b"]])(
    "with %s, store reads its input to the end before it fails",
    async (flag) => {
      const script = `{ head -c 5000000 /dev/zero && echo written >&2; } | "$0" ${flag} store ${HOST}`;
      expect(await run(["sh", "-c", script, HELPER], { env: home.env })).toMatchObject(
        failure(/^written\nterraform-credentials-vault: /),
      );
    },
  );

  test("store with no host fails at once at a terminal", async () => {
    const result = await runInTerminal([HELPER, "store"], { env: home.env });
    expect(result).toMatchObject({ status: 1, screen: expect.stringContaining("takes one host") });
  });

  test("1 GiB on stdin is drained and refused in under 100 MB of memory", async () => {
    const source = Bun.spawn(["head", "-c", String(2 ** 30), "/dev/zero"]);
    const { child, done } = start([HELPER, "--vault-path=a/b", "store", HOST], { input: source.stdout, env: home.env });
    expect(await done).toMatchObject(failure(/256 KiB/));
    expect(await source.exited).toBe(0);
    expect(peakBytes(child)).toBeLessThan(100e6);
  });
});
