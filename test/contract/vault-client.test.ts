import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { Vault } from "../../src/vault/client.ts";
import { FAULTS, startProxy } from "../support/fault-proxy.ts";
import { startVault } from "../support/vault.ts";

describe.each(["vault", "vault-1.19"])("on %s", (version) => {
  let server, proxy;
  beforeAll(async () => {
    server = await startVault({ version, tls: false });
  });
  afterAll(() => server.stop());
  beforeEach(async () => {
    proxy = await startProxy(server.url);
    return proxy.stop;
  });

  const open = (VAULT_TOKEN = server.token, VAULT_ADDR = proxy.url) =>
    Vault.open({}, { env: { VAULT_ADDR, VAULT_TOKEN }, platform: process.platform, now: Date.now });

  test("a path stays text in node-vault's methods and in its commands' templates", async () => {
    const vault = await open();
    const key = "a b/it's&=<?#>";
    await vault.write(`secret/data/${key}`, { data: { token: "x" } });
    expect(await vault.list("secret/metadata/a b")).toEqual(["it's&=<?#>"]);
    await vault.command("destroySecretVersions", { mount_point: "secret", path: key, versions: [1] });
    expect((await vault.read(`secret/data/${key}`)).json.data.metadata.destroyed).toBe(true);
  });

  describe("a policy that demands wrapping", () => {
    async function underBounds(bounds, fields) {
      const { mount } = await server.approle({});
      const path = `auth/${mount}/role/ci/secret-id`;
      const rule = (path, more) => `path "${path}" {\ncapabilities = ["update", "list"]\n${more}\n}\n`;
      const policy = rule("other/*", 'max_wrapping_ttl = "5s"') + rule(`${path}*`, bounds.join("\n"));
      return { path, vault: await open(await server.tokenFor(policy, fields)) };
    }
    const count = async (path) => (await server.api("GET", `${path}?list=true`)).data.keys.length;

    test.each([
      [['min_wrapping_ttl = "1s"', 'max_wrapping_ttl = "20s"']],
      [['min_wrapping_ttl = "100s"', 'max_wrapping_ttl = "110s"']],
      [['min_wrapping_ttl = "2h"']],
      [['max_wrapping_ttl = "2h"']],
    ])("%j allows one mint, and a search for it", async (bounds) => {
      const { path, vault } = await underBounds(bounds);
      expect((await vault.write(path, {})).denied, "without the option").toBe(true);
      const { data } = (await vault.write(path, {}, { wrapIfRequired: true })).json;
      expect(data.secret_id).toMatch(/^[\w-]{36}$/);
      expect(await count(path), "secret ids, with the role's first").toBe(2);
      expect(await vault.list(path, { fresh: true })).toContain(data.secret_id_accessor);
    });

    test("works without the default policy, where a minute is within its bounds", async () => {
      const { path, vault } = await underBounds(['min_wrapping_ttl = "1s"'], { no_default_policy: true });
      expect((await vault.write(path, {}, { wrapIfRequired: true })).status).toBe(200);
    });

    test.each(["403", "reset after the server acts", "HTML 404"])(
      "leaves a mint uncertain if its unwrap meets %s",
      async (fault) => {
        const { path, vault } = await underBounds(['min_wrapping_ttl = "1s"']);
        proxy.failWhen(/unwrap/, FAULTS[fault]);
        const mint = async () => (await vault.write(path, {}, { wrapIfRequired: true })).requireEmpty();
        await expect(mint()).rejects.toMatchObject({ uncertain: true });
      },
    );

    test("is not blamed for a plain denial", async () => {
      const { vault } = await underBounds(['min_wrapping_ttl = "1s"']);
      const reply = await vault.write("auth/approle/role/x/secret-id", {}, { wrapIfRequired: true });
      expect(reply.failure()).toMatchObject({ code: "denied", uncertain: false });
    });
  });

  describe("a standby that is behind, played by a stand-in", () => {
    const NOTHING = '{"errors":[]}';

    test("as OpenBao's is passed over by a fresh read, though it hears of the wrap late", async () => {
      await server.write("secret", "new", { token: "x" });
      let unwraps = 0;
      proxy.failWhen(/./, (call) => {
        if (!call.url.endsWith("/unwrap"))
          return call.headers["x-vault-wrap-ttl"] ? call.pass() : call.answer(404, NOTHING);
        return ++unwraps > 3
          ? call.pass()
          : call.answer(400, '{"errors":["wrapping token is not valid or does not exist"]}');
      });
      const vault = await open();
      expect((await vault.read("secret/data/new")).absent).toBe(true);
      expect((await vault.read("secret/data/new", { fresh: true })).json.data.data).toEqual({ token: "x" });
    });

    test("as Vault Enterprise's is sent the newest write's index, and waited for", async () => {
      const index = (local) => btoa(`v1:cluster:${local}:0:hmac`);
      const acknowledged = [index(10), index(9)];
      let applied = 7;
      const standby = Bun.serve({
        hostname: "127.0.0.1",
        port: 0,
        fetch({ method, headers }) {
          if (method === "POST")
            return new Response(null, { status: 204, headers: { "X-Vault-Index": acknowledged.shift() } });
          const wanted = Number(atob(headers.get("x-vault-index") ?? "").split(":")[2]);
          if (wanted > ++applied)
            return Response.json({ errors: ["required index state not present"] }, { status: 412 });
          return applied < 10 ? new Response(NOTHING, { status: 404 }) : Response.json({ data: {} });
        },
      });
      onTestFinished(() => standby.stop(true));
      const vault = await open("token", standby.url.origin);
      await vault.write("secret/data/a", {});
      await vault.write("secret/data/b", {});
      expect((await vault.read("secret/data/a")).status).toBe(200);
    });
  });

  test("a fresh read outlasts a lost reply to its unwrapping", async () => {
    await server.write("secret", "kept", { token: "x" });
    proxy.failWhen(/unwrap/, FAULTS["reset after the server acts"], 1);
    const reply = await (await open()).read("secret/data/kept", { fresh: true });
    expect(reply.json.data.data).toEqual({ token: "x" });
  });

  test("a fresh read gives the same negative answers as any other", async () => {
    const vault = await open();
    expect((await vault.read("secret/data/none", { fresh: true })).absent).toBe(true);
    expect(proxy.log, "requests for an absent secret").toHaveLength(1);

    await server.write("secret", "deleted", { token: "x" });
    await server.api("DELETE", "secret/data/deleted");
    const deleted = await vault.read("secret/data/deleted", { fresh: true });
    expect(deleted).toMatchObject({ status: 404, json: { data: { data: null, metadata: { version: 1 } } } });

    const args = { mount_point: (await server.approle({})).mount, role_name: "ci", secret_id_accessor: "none" };
    const gone = await vault.command("approleSecretAccessorLookup", args, { fresh: true });
    expect(gone.errors).toEqual((await vault.command("approleSecretAccessorLookup", args)).errors);
    expect(gone.says(/failed to find accessor entry/)).toBe(true);
  });
});
