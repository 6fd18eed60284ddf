import { cpSync } from "node:fs";
import { createServer, request as httpRequest } from "node:http";
import { connect } from "node:net";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { FAULTS, startProxy } from "../support/fault-proxy.ts";
import { Home } from "../support/home.ts";
import { certificateAuthority, SAVED_FORMS } from "../support/keys.ts";
import { startVault } from "../support/vault.ts";

const HOST = "app.terraform.io";
const FOUND = { status: 0, stdout: '{"token":"stored"}\n', stderr: "" };
const failure = (cause) => ({ status: 1, stdout: "", stderr: expect.stringMatching(cause) });

let authority;
let client;
beforeAll(async () => {
  authority = await certificateAuthority();
  client = await authority.issue("DNS:client.test");
});

describe.each(["vault", "vault-1.19"])("on %s", (release) => {
  let vault;
  let home;
  /** Vault's other listeners: under the private CA, under another name, and demanding a client certificate. */
  let secure, named, mutual;
  beforeAll(async () => {
    const local = await authority.issue();
    const listeners = {
      secure: local,
      named: await authority.issue("DNS:vault.test"),
      mutual: { ...local, more: `tls_require_and_verify_client_cert = true\ntls_client_ca_file = "${authority.file}"` },
    };
    vault = await startVault({ version: release, tls: false, listeners });
    ({ secure, named, mutual } = vault.urls);
    await vault.write("secret", `tf/${HOST}`, { token: "stored" });
  });
  afterAll(() => vault.stop());
  beforeEach(() => {
    home = new Home(vault.env);
  });

  const get = (env = {}, flags = []) => home.helper(["--vault-path=secret/data/tf", ...flags, "get", HOST], { env });
  async function watched(target = vault.url) {
    const proxy = await startProxy(target);
    onTestFinished(proxy.stop);
    return proxy;
  }

  test("a private CA works from each setting, in the CLI's order", async () => {
    const VAULT_ADDR = secure;
    const other = (await certificateAuthority()).file;
    cpSync(authority.file, home.write("cas/deep/any-name.crt", ""));
    expect(await get({ VAULT_ADDR })).toMatchObject(failure(/not trusted.*VAULT_CACERT/));
    const working = [
      { VAULT_CACERT: authority.file, VAULT_CAPATH: "/nonexistent" },
      { VAULT_CAPATH: home.file("cas"), VAULT_CACERT_BYTES: "junk" },
      { VAULT_CACERT_BYTES: authority.pem, VAULT_CACERT: "" },
      { BAO_CACERT: authority.file, VAULT_CACERT: other },
      { SSL_CERT_FILE: authority.file },
      // Not named by its hash, so found only in the operating system's store.
      { SSL_CERT_DIR: home.file("cas/deep") },
    ];
    for (const env of working) expect(await get({ VAULT_ADDR, ...env }), JSON.stringify(env)).toMatchObject(FOUND);
    expect(await get({ VAULT_ADDR, VAULT_CACERT: other }, [`--ca-cert=${authority.file}`])).toMatchObject(FOUND);
    expect(await get({ VAULT_ADDR, VAULT_CACERT: other, SSL_CERT_FILE: authority.file })).toMatchObject(
      failure(/not trusted/),
    );
    expect(await get({ VAULT_ADDR, VAULT_CACERT: "/nonexistent" })).toMatchObject(
      failure(/VAULT_CACERT\) does not exist/),
    );
    expect(await get({ VAULT_ADDR, VAULT_CACERT: client.keyFile })).toMatchObject(failure(/no PEM certificate/));
  });

  test("the server's name is verified, and can be given", async () => {
    const env = { VAULT_ADDR: named, VAULT_CACERT: authority.file };
    expect(await get(env)).toMatchObject(failure(/another name/));
    expect(await get({ ...env, VAULT_TLS_SERVER_NAME: "vault.test" })).toMatchObject(FOUND);
  });

  test("a client certificate takes both its files", async () => {
    const env = { VAULT_ADDR: mutual, VAULT_CACERT: authority.file };
    expect(await get(env)).toMatchObject(failure(/client certificate/));
    expect(await get({ ...env, VAULT_CLIENT_CERT: client.certFile })).toMatchObject(failure(/both/));
    expect(await get({ ...env, VAULT_CLIENT_CERT: client.certFile, VAULT_CLIENT_KEY: client.keyFile })).toMatchObject(
      FOUND,
    );
  });

  test.each(Object.entries(SAVED_FORMS))("files with %s work as clean ones do", async (_, save) => {
    const env = { VAULT_ADDR: mutual, VAULT_TOKEN: "" };
    const files = { VAULT_CACERT: authority.pem, VAULT_CLIENT_CERT: client.cert, VAULT_CLIENT_KEY: client.key };
    for (const [name, text] of Object.entries(files)) env[name] = home.write(name, save(text));
    home.write(".vault-token", save(`${vault.token}\n`));
    home.write(".vault", save("# No token helper.\n"));
    expect(await get(env)).toMatchObject(FOUND);
  });

  test("only a true VAULT_SKIP_VERIFY turns verification off", async () => {
    for (const env of [
      { VAULT_SKIP_VERIFY: "false" },
      { VAULT_SKIP_VERIFY: "0" },
      { NODE_TLS_REJECT_UNAUTHORIZED: "0" },
    ]) {
      expect(await get({ VAULT_ADDR: secure, ...env })).toMatchObject(failure(/not trusted/));
    }
    expect(await get({ VAULT_ADDR: secure, VAULT_SKIP_VERIFY: "T" })).toMatchObject(FOUND);
  });

  test.each([
    [{ VAULT_SKIP_VERIFY: "yes" }, /VAULT_SKIP_VERIFY.*true or false/],
    [{ VAULT_DISABLE_REDIRECTS: "on" }, /VAULT_DISABLE_REDIRECTS/],
    [{ VAULT_CLIENT_TIMEOUT: "soon" }, /VAULT_CLIENT_TIMEOUT/],
    [{ VAULT_MAX_RETRIES: "-1" }, /VAULT_MAX_RETRIES/],
    [{ VAULT_HEADERS: '{"X-Vault-Token":"x"}' }, /may not set X-Vault-Token/],
    [{ VAULT_HEADERS: '{"A":1}' }, /JSON object of strings/],
    [{ VAULT_ADDR: "vault.example.com:8200" }, /VAULT_ADDR is not a Vault address/],
    [{ VAULT_PROXY_ADDR: "socks5://127.0.0.1:1" }, /SOCKS is not supported/],
    [{ VAULT_CAPATH: "hvs.pasted-by-mistake" }, /^(?!.*pasted).*VAULT_CAPATH/],
    [{ VAULT_MAX_RETRIES: "hvs.pasted-by-mistake" }, /^(?!.*pasted).*VAULT_MAX_RETRIES/],
    [{ VAULT_NAMESPACE: "a\r\nX-Injected: 1" }, /line break/],
  ])("%j is refused", async (env, cause) => {
    expect(await get(env)).toMatchObject(failure(cause));
  });

  test("the address comes from the flag, the agent's variable, OpenBao's, then Vault's, and defaults to https", async () => {
    const dead = "http://127.0.0.1:1";
    expect(await get({ VAULT_ADDR: dead, VAULT_AGENT_ADDR: dead }, [`--address=${vault.url}/`])).toMatchObject(FOUND);
    expect(await get({ VAULT_ADDR: dead, VAULT_AGENT_ADDR: vault.url })).toMatchObject(FOUND);
    expect(
      await get({ VAULT_ADDR: dead, BAO_ADDR: vault.url, VAULT_TOKEN: "wrong", BAO_TOKEN: vault.token }),
    ).toMatchObject(FOUND);
    expect(await get({ VAULT_ADDR: secure.replace("https", "http") })).toMatchObject(failure(/scheme/));
    // With this proxy, nothing is sent to whatever may listen at the default address.
    expect(await get({ VAULT_ADDR: "", VAULT_PROXY_ADDR: dead })).toMatchObject(failure(/https:\/\/127\.0\.0\.1:8200/));
  });

  test("a path prefix, extra headers and the namespace are sent, and node-vault's own variables are not", async () => {
    const proxy = await watched("");
    proxy.failWhen(/./, (call) => call.answer(404, '{"errors":[]}'));
    const env = {
      VAULT_ADDR: `${proxy.url}/behind/gate/`,
      VAULT_HEADERS: '{"X-Team":"a"}',
      VAULT_NAMESPACE: "team/a/",
      VAULT_PREFIX: "/x",
    };
    await get(env);
    await get({ ...env, VAULT_TOKEN: "" }, ["--namespace="]);
    const [first, second] = proxy.log.filter(({ url }) => url.endsWith(HOST));
    expect(first.url).toBe(`/behind/gate/v1/secret/data/tf/${HOST}`);
    expect(first.headers).toMatchObject({
      "x-team": "a",
      "x-vault-namespace": "team/a",
      "x-vault-request": "true",
      "x-vault-token": vault.token,
    });
    expect(Object.keys(second.headers).filter((name) => name.startsWith("x-vault"))).toEqual(["x-vault-request"]);
  });

  test("the token comes from the variable, then the token helper, then the file", async () => {
    const none = { VAULT_TOKEN: "" };
    home.write(".vault-token", "wrong");
    expect(await get()).toMatchObject(FOUND);
    expect(await get({ HOME: "" })).toMatchObject(FOUND);
    const helper = home.write(
      "my tools/$(helper)",
      `#!/bin/sh\n[ "$1 $VAULT_ADDR" = "get ${vault.url}" ] && echo ${vault.token}`,
      0o755,
    );
    home.write(".vault", `// Ours.\ntoken_helper = "${helper}"\n`);
    expect(await get(none)).toMatchObject(FOUND);
    expect(
      await get({ ...none, VAULT_ADDR: "https://other.test", VAULT_CLIENT_TIMEOUT: "9999h" }, [
        `--address=${vault.url}`,
      ]),
    ).toMatchObject(FOUND);
    home.write(".vault", "token_helper = [");
    expect(await get(none)).toMatchObject(failure(/\.vault is not valid HCL/));
    expect(
      await get({ ...none, VAULT_CONFIG_PATH: home.write("c.json", JSON.stringify({ token_helper: helper })) }),
    ).toMatchObject(FOUND);
    home.write(".bao", `token_helper = "${helper}"`);
    expect(await get({ ...none, BAO_ADDR: vault.url })).toMatchObject(FOUND);

    home.write(".vault", `token_helper = "${home.write("broken", "#!/bin/sh\necho s3cret >&2; exit 3", 0o755)}"`);
    expect(await get(none)).toMatchObject(failure(/^(?!.*s3cret).*failed with status 3/s));
    home.write(".vault", `token_helper = "${home.write("silent", "#!/bin/sh\n", 0o755)}"`);
    expect(await get(none)).toMatchObject(failure(/No Vault token/));
  });

  test("OpenBao's token file, client certificate and token helper work as they do for bao", async () => {
    const none = { VAULT_TOKEN: "" };
    const tokenFile = home.write("bao/token", `${vault.token}\n`);
    expect(await get({ ...none, BAO_TOKEN_PATH: tokenFile })).toMatchObject(FOUND);
    expect(await get({ ...none, VAULT_TOKEN_PATH: tokenFile }), "vault has no such variable").toMatchObject(
      failure(/No Vault token/),
    );
    const inline = { BAO_CLIENT_CERT_BYTES: client.cert, BAO_CLIENT_KEY_BYTES: client.key };
    expect(await get({ BAO_ADDR: mutual, BAO_CACERT: authority.file, ...inline })).toMatchObject(FOUND);
    const helper = home.write("helper", `#!/bin/sh\n[ "$BAO_ADDR" = ${vault.url} ] && echo ${vault.token}`, 0o755);
    home.write(".bao", `token_helper = "${helper}"`);
    expect(await get({ ...none, BAO_ADDR: "https://other.test" }, [`--address=${vault.url}`])).toMatchObject(FOUND);
  });

  test("a password in the address reaches that origin, and is never printed or recorded", async () => {
    const gateway = await watched();
    const VAULT_ADDR = gateway.url.replace("://", "://ann:s3cret-pw@");
    expect(await get({ VAULT_ADDR }, [`--address=${gateway.url}`])).toMatchObject(FOUND);
    expect(gateway.log[0].headers.authorization).toBe(`Basic ${btoa("ann:s3cret-pw")}`);
    const other = await watched();
    await get({ VAULT_ADDR }, [`--address=${other.url}`]);
    expect(other.log[0].headers).not.toHaveProperty("authorization");

    const results = [
      await home.helper(["install", "--vault-path=secret/tf"], { env: { VAULT_ADDR } }),
      await home.helper(["doctor"], { env: { VAULT_ADDR } }),
      await get({ VAULT_ADDR: VAULT_ADDR.replace("s3cret-pw", "1/s3cret-pw") }),
    ];
    gateway.failWhen(/./, FAULTS["error that echoes secrets"]);
    results.push(await home.helper(["list"], { env: { VAULT_ADDR } }));
    gateway.failWhen(/./, () => {});
    results.push(await get({ VAULT_ADDR, VAULT_CLIENT_TIMEOUT: "200ms" }));
    expect(results[0], "install").toMatchObject({ status: 0 });
    home.printed.push(...results.map(({ text }) => text));
    expect(home.leaks(["s3cret-pw"])).toEqual([]);
  });

  test("proxies are chosen as Vault's client chooses them", async () => {
    const seen = [];
    // Whatever it is asked for, this proxy leads to our Vault.
    const proxy = createServer((request, response) => {
      seen.push(request.url);
      request.pipe(
        httpRequest(vault.url + new URL(request.url).pathname, { headers: request.headers }, (reply) =>
          reply.pipe(response.writeHead(reply.statusCode)),
        ),
      );
    }).on("connect", (request, socket) => {
      seen.push(`${request.url} ${request.headers["proxy-authorization"]}`);
      const upstream = connect(new URL(named).port, "127.0.0.1", () => socket.write("HTTP/1.1 200 OK\r\n\r\n"));
      for (const end of [socket, upstream]) end.on("error", () => {});
      socket.pipe(upstream).pipe(socket);
    });
    await new Promise((resolve) => proxy.listen(0, "127.0.0.1", resolve));
    onTestFinished(() => proxy.close());
    const address = `127.0.0.1:${proxy.address().port}`;
    const dead = "http://127.0.0.1:1";
    const remote = { VAULT_ADDR: "https://vault.test:8200", VAULT_CACERT: authority.file };

    expect(await get({ ...remote, HTTPS_PROXY: `http://me:pass@${address}`, NO_PROXY: "other.test" })).toMatchObject(
      FOUND,
    );
    expect(
      await get({ ...remote, VAULT_PROXY_ADDR: address, VAULT_HTTP_PROXY: dead, HTTPS_PROXY: dead, NO_PROXY: "*" }),
    ).toMatchObject(FOUND);
    expect(await get({ VAULT_HTTP_PROXY: address })).toMatchObject(FOUND);
    // The same loopback server, under an address that the rule for loopback does not cover.
    const mapped = { VAULT_ADDR: vault.url.replace("127.0.0.1", "[::ffff:7f00:1]"), HTTP_PROXY: dead };
    expect(await get(mapped)).toMatchObject(failure(/through the proxy/));
    expect((await get({ ...mapped, NO_PROXY: "::ffff:7f00:0/104" })).stderr).not.toMatch(/proxy|Unexpected/);
    expect(
      await get({ VAULT_ADDR: secure, VAULT_CACERT: authority.file, HTTPS_PROXY: address, ALL_PROXY: address }),
    ).toMatchObject(FOUND);
    expect(await get({ HTTP_PROXY: address })).toMatchObject(FOUND);
    expect(seen).toEqual([
      `vault.test:8200 Basic ${btoa("me:pass")}`,
      "vault.test:8200 undefined",
      `${vault.url}/v1/secret/data/tf/${HOST}`,
    ]);
  });

  test("VAULT_WRAP_TTL, VAULT_RATE_LIMIT and an empty BAO_ variable have no effect", async () => {
    expect(await get({ VAULT_WRAP_TTL: "5m", VAULT_RATE_LIMIT: "junk", BAO_TOKEN: "" })).toMatchObject(FOUND);
  });

  test("a repository's .env and bunfig.toml have no effect", async () => {
    home.write(".env", "VAULT_AGENT_ADDR=http://127.0.0.1:1\n");
    home.write("bunfig.toml", 'preload = ["./preload.js"]\n');
    home.write("preload.js", 'console.log("preloaded")');
    expect(await get()).toMatchObject(FOUND);
  });

  test("no debugging variable prints a token, also when the connection fails", async () => {
    const env = { BUN_CONFIG_VERBOSE_FETCH: "curl", DEBUG: "*", NODE_DEBUG: "*" };
    const store = (more) =>
      home.helper(["--vault-path=secret/other", "store", HOST], {
        env: { ...env, ...more },
        input: '{"token":"s3cret"}',
      });
    expect(await get(env)).toMatchObject(FOUND);
    expect(await store()).toMatchObject({ status: 0, stdout: "", stderr: "" });
    expect((await store({ VAULT_ADDR: "http://127.0.0.1:1" })).stderr).toMatch(
      /^terraform-credentials-vault: Cannot reach Vault[^\n]*\(ECONNREFUSED\)[^\n]*\n$/,
    );
  });

  test("an error under a path that holds sys/health is an error", async () => {
    const env = { VAULT_TOKEN: await vault.tokenFor('# Nothing.\npath "x" { capabilities = ["deny"] }') };
    expect(await home.helper(["--vault-path=secret/data/sys/health", "get", HOST], { env })).toMatchObject(
      failure(/denied/),
    );
  });

  test("412, 429 and a passing 5xx are tried again, up to VAULT_MAX_RETRIES", async () => {
    const proxy = await watched();
    for (const status of [412, 429, 500, 502, 503]) {
      proxy.failWhen(/./, (call) => call.answer(status, '{"errors":["not now"]}'), 2);
      expect(await get({ VAULT_ADDR: proxy.url })).toMatchObject(FOUND);
    }
    proxy.log.length = 0;
    proxy.failWhen(/./, FAULTS[429]);
    expect(await get({ VAULT_ADDR: proxy.url, VAULT_MAX_RETRIES: "1" })).toMatchObject(failure(/429/));
    expect(proxy.log).toHaveLength(2);
  });

  test("a standby's redirect is followed, but not from https to http, nor when that is turned off", async () => {
    const active = await watched();
    const redirect = (request) => Response.redirect(active.url + new URL(request.url).pathname, 307);
    const { cert, key } = await authority.issue();
    const [plain, tls] = [undefined, { cert, key }].map((options) =>
      Bun.serve({ hostname: "127.0.0.1", port: 0, tls: options, fetch: redirect }),
    );
    onTestFinished(() => Promise.all([plain.stop(true), tls.stop(true)]));
    expect(await get({ VAULT_ADDR: tls.url.origin, VAULT_CACERT: authority.file })).toMatchObject(
      failure(/from https to http/),
    );
    expect(await get({ VAULT_ADDR: plain.url.origin, VAULT_DISABLE_REDIRECTS: "true" })).toMatchObject(
      failure(/VAULT_DISABLE_REDIRECTS/),
    );
    expect(active.log).toEqual([]);
    expect(await get({ VAULT_ADDR: plain.url.origin, VAULT_HEADERS: '{"X-Gate":"key"}' })).toMatchObject(FOUND);
    expect(active.log[0].headers).not.toHaveProperty("x-gate");
    active.failWhen(/./, (call) => call.answer(307, "", { location: plain.url.origin + call.url }));
    expect(await get({ VAULT_ADDR: plain.url.origin, VAULT_MAX_RETRIES: "0" })).toMatchObject(
      failure(/redirect to each other/),
    );
  });
});
