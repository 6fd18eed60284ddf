import { statSync } from "node:fs";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { tool } from "../../scripts/tools.ts";
import { encrypt, parsePublicKey } from "../../src/core/rsa.ts";
import { Secret } from "../../src/core/secret.ts";
import { FAULTS, startProxy } from "../support/fault-proxy.ts";
import { CLIS, Home } from "../support/home.ts";
import { jwtIssuer } from "../support/jwt.ts";
import { certificateAuthority, recipient, SAVED_FORMS } from "../support/keys.ts";
import { freePort, HELPER, run, runInTerminal, start, startServer, waitFor } from "../support/process.ts";
import { startRegistry } from "../support/registry.ts";
import { grants, startVault } from "../support/vault.ts";

const GET = ["--vault-path=secret/data/tf", "get", "app.terraform.io"];
const FOUND = { status: 0, stdout: '{"token":"stored"}\n', stderr: "" };
const failure = (cause) => ({ status: 1, stdout: "", stderr: expect.stringMatching(cause) });

describe.each(["vault", "vault-1.19"])("on %s", (release) => {
  let vault;
  let authority;
  let token_policies;
  let home;
  let proxy;
  beforeAll(async () => {
    authority = await certificateAuthority();
    vault = await startVault({ version: release, tls: false, listeners: { secure: await authority.issue() } });
    await vault.write("secret", "tf/app.terraform.io", { token: "stored" });
    token_policies = [await vault.policy(grants({ "secret/data/tf/*": ["read"] }))];
  });
  afterAll(() => vault.stop());
  beforeEach(async () => {
    proxy = await startProxy(vault.url);
    home = new Home({ VAULT_ADDR: proxy.url });
    return proxy.stop;
  });

  const get = (flags, env) => home.helper([...flags, ...GET], { env });
  const logins = () => proxy.log.filter(({ url }) => url.endsWith("/login"));

  /** The login works, and leaves no token behind in Vault or on disk. */
  async function expectLogin(flags, env) {
    const [tokens, files] = [await vault.tokenCount(), home.files()];
    expect(await get(flags, env)).toMatchObject(FOUND);
    await waitFor("the token's revocation", async () => (await vault.tokenCount()) === tokens, 10);
    expect(home.files()).toEqual(files);
  }

  test("AppRole, from variables and from files as people save them", async () => {
    const { flags, env } = await vault.approle({ token_policies });
    await expectLogin(flags, env);
    for (const save of Object.values(SAVED_FORMS)) {
      const files = { "role-id": env.VAULT_ROLE_ID, "secret-id": env.VAULT_SECRET_ID };
      await expectLogin([
        ...flags,
        ...Object.entries(files).map(([name, text]) => `--${name}-file=${home.write(name, save(`${text}\n`))}`),
      ]);
    }
    expect(await get(flags)).toMatchObject(failure(/VAULT_ROLE_ID/));
    expect(await get([...flags, `--secret-id-file=${env.VAULT_SECRET_ID}`], env)).toMatchObject(
      failure(/^[^0-9]*Check --secret-id-file/),
    );
    expect(await get(["--auth=aws"])).toMatchObject(failure(/Vault Agent/));
  });

  test.each([
    [
      "GitHub Actions",
      {
        iss: "https://token.actions.githubusercontent.com",
        sub: "repo:acme/infra:ref:refs/heads/main",
        repository: "acme/infra",
      },
    ],
    [
      "GitLab CI",
      {
        iss: "https://gitlab.com",
        sub: "project_path:acme/infra:ref_type:branch:ref:main",
        project_path: "acme/infra",
      },
    ],
  ])("a JWT as %s issues it", async (_, claims) => {
    const issuer = jwtIssuer();
    const mount = await vault.enableAuth("jwt");
    await vault.api("POST", `auth/${mount}/config`, { jwt_validation_pubkeys: [issuer.pem], bound_issuer: claims.iss });
    await vault.api("POST", `auth/${mount}/role/ci`, {
      role_type: "jwt",
      user_claim: "sub",
      bound_audiences: ["vault"],
      bound_claims: claims,
      token_policies,
    });
    const flags = ["--auth=jwt", `--auth-mount=${mount}`, "--role=ci"];
    const jwt = issuer.sign({ ...claims, aud: "vault" });
    await expectLogin(flags, { VAULT_JWT: jwt });
    for (const save of Object.values(SAVED_FORMS)) {
      await expectLogin([...flags, `--jwt-file=${home.write("jwt", save(`${jwt}\n`))}`]);
    }
    expect(await get(flags, { VAULT_JWT: issuer.sign({ ...claims, aud: "other" }) })).toMatchObject(
      failure(/rejected the jwt login.*audience/),
    );
  });

  test("Kubernetes, with a stand-in for TokenReview", async () => {
    const account = { namespace: "ci", serviceaccount: { name: "runner", uid: "1234" } };
    const jwt = jwtIssuer().sign({
      iss: "https://kubernetes.default.svc",
      aud: ["vault"],
      sub: "system:serviceaccount:ci:runner",
      "kubernetes.io": account,
    });
    const review = async (request) => {
      const authenticated = (await request.json()).spec.token === jwt;
      return Response.json(
        {
          status: {
            authenticated,
            audiences: ["vault"],
            user: { username: "system:serviceaccount:ci:runner", uid: "1234" },
          },
        },
        { status: 201 },
      );
    };
    const cluster = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: review });
    onTestFinished(() => cluster.stop(true));
    await vault.enableAuth("kubernetes", "kubernetes");
    await vault.api("POST", "auth/kubernetes/config", {
      kubernetes_host: cluster.url.origin,
      kubernetes_ca_cert: authority.pem,
      disable_local_ca_jwt: true,
    });
    await vault.api("POST", "auth/kubernetes/role/ci", {
      bound_service_account_names: ["runner"],
      bound_service_account_namespaces: ["ci"],
      audience: "vault",
      token_policies,
    });
    await expectLogin(["--auth=kubernetes", "--role=ci", `--jwt-file=${home.write("token", jwt)}`]);
    expect(await get(["--auth=kubernetes"])).toMatchObject(failure(/needs a role/));
  });

  test("a TLS certificate", async () => {
    const { certFile, keyFile } = await authority.issue("DNS:runner.test");
    await vault.enableAuth("cert", "cert");
    await vault.api("POST", "auth/cert/certs/ci", { certificate: authority.pem, token_policies });
    const env = { VAULT_ADDR: vault.urls.secure, VAULT_CACERT: authority.file };
    await expectLogin(["--auth=cert", "--role=ci"], { ...env, VAULT_CLIENT_CERT: certFile, VAULT_CLIENT_KEY: keyFile });
    expect(await get(["--auth=cert"], env)).toMatchObject(failure(/VAULT_CLIENT_CERT/));
  });

  test("an MFA challenge is named, and VAULT_MFA answers it", async () => {
    const { mount, flags, env } = await vault.approle({ token_policies });
    const login = { role_id: env.VAULT_ROLE_ID, secret_id: env.VAULT_SECRET_ID };
    const { entity_id } = (await vault.api("POST", `auth/${mount}/login`, login)).auth;
    const { method_id } = (await vault.api("POST", "identity/mfa/method/totp", { issuer: "test" })).data;
    const { url } = (await vault.api("POST", "identity/mfa/method/totp/admin-generate", { method_id, entity_id })).data;
    const enforcement = { mfa_method_ids: [method_id], identity_entity_ids: [entity_id] };
    await vault.api("POST", "identity/mfa/login-enforcement/ci", enforcement);
    expect(await get(flags, env)).toMatchObject(failure(/^(?!.*policy).*demands MFA for the approle login.*VAULT_MFA/));

    // Vault's own TOTP engine plays the authenticator.
    await vault.api("POST", "sys/mounts/totp", { type: "totp" });
    await vault.api("POST", "totp/keys/ci", { url });
    const { code } = (await vault.api("GET", "totp/code/ci")).data;
    expect(await get(flags, { ...env, VAULT_MFA: `${method_id}:${code}` })).toMatchObject(FOUND);
    expect(await get(flags, { ...env, VAULT_MFA: `${method_id}:${code}` })).toMatchObject(failure(/Check VAULT_MFA/));
  });

  test("a disabled entity is named, and nobody is told to ask for a policy", async () => {
    const { mount, flags, env } = await vault.approle({ token_policies });
    const login = { role_id: env.VAULT_ROLE_ID, secret_id: env.VAULT_SECRET_ID };
    const { entity_id, client_token: VAULT_TOKEN } = (await vault.api("POST", `auth/${mount}/login`, login)).auth;
    await vault.api("POST", `identity/entity/id/${entity_id}`, { disabled: true });
    const named = failure(/^(?!.*policy).*entity (is )?disabled/);
    expect(await get([], { VAULT_TOKEN }), "with a token").toMatchObject(named);
    expect(
      await home.helper(["--vault-path=secret/tf", "list"], { env: { VAULT_TOKEN } }),
      "at the mount",
    ).toMatchObject(named);
    expect(await get(flags, env), "at a login").toMatchObject(named);
  });

  test("a control group, which a stand-in plays, is named, and its wrapping token is not shown", async () => {
    const held = { data: null, wrap_info: { token: "hvs.held", accessor: "a", creation_path: GET[2] } };
    proxy.failWhen(/./, (call) => call.answer(200, JSON.stringify(held)));
    expect(await get([], { VAULT_TOKEN: vault.token })).toMatchObject(failure(/^(?!.*(policy|hvs)).*control group/));
  });

  test("a token that is refused in OpenBao's words is replaced if it is ours, and else needs a login", async () => {
    const refuse = (call) => call.answer(403, '{"errors":["permission denied"]}');
    const { flags, env } = await vault.approle({ token_policies });
    proxy.failWhen(/^GET/, refuse, 2);
    expect(await get(flags, env)).toMatchObject(FOUND);
    expect(logins()).toHaveLength(2);
    proxy.failWhen(/^GET/, refuse);
    expect(await get([], { VAULT_TOKEN: "expired" })).toMatchObject(failure(/^(?!.*policy).*expired.*vault login/));
  });

  test("the login's namespace is set apart from the secret's", async () => {
    const { flags, env } = await vault.approle({ token_policies });
    await get([...flags, "--namespace=team/a", "--auth-namespace=/"], env);
    await get([...flags, "--namespace=team/a"], env);
    expect(proxy.log.map(({ headers }) => headers["x-vault-namespace"])).toEqual([
      undefined,
      "team/a",
      undefined,
      "team/a",
      "team/a",
      "team/a",
    ]);
  });

  test("a token is revoked only if this process obtained it, also after a failure or a signal", async () => {
    const revocations = () => proxy.lines().filter((line) => line.includes("revoke-self")).length;
    await get([], { VAULT_TOKEN: vault.token });
    const batch = await vault.approle({ token_policies, token_type: "batch" });
    expect(await get(batch.flags, batch.env)).toMatchObject(FOUND);
    expect(revocations()).toBe(0);

    const { flags, env } = await vault.approle({ token_policies: ["default"] });
    expect(await get(flags, env)).toMatchObject(failure(/denied/));
    expect(revocations()).toBe(1);
    proxy.failWhen(/^GET/, FAULTS.hang);
    const { child, done } = start([HELPER, ...flags, ...GET], { env: { ...home.env, ...env } });
    proxy.onHang = () => child.kill("SIGTERM");
    expect((await done).status, "the status after SIGTERM").toBe(143);
    expect(revocations()).toBe(2);
  });

  /** Starts Vault's Agent or Proxy with auto-auth, and gives its addresses. */
  async function startAgent(kind, use_auto_auth_token) {
    const { mount, env } = await vault.approle({ token_policies });
    const [port, socket] = [freePort(), home.file("vault.sock")];
    const files = {
      role_id_file_path: home.write("r", env.VAULT_ROLE_ID),
      secret_id_file_path: home.write("s", env.VAULT_SECRET_ID),
    };
    const config = {
      vault: { address: vault.url },
      auto_auth: { method: [{ type: "approle", mount_path: `auth/${mount}`, config: files }] },
      api_proxy: { use_auto_auth_token },
      listener: [
        { type: "tcp", address: `127.0.0.1:${port}`, tls_disable: true, require_request_header: true },
        { type: "unix", address: socket, tls_disable: true },
      ],
    };
    onTestFinished(
      startServer([await tool(release), kind, `-config=${home.write("config.json", JSON.stringify(config))}`], {
        env: { HOME: home.path },
      }),
    );
    await waitFor(kind, async () => (await get([], { VAULT_AGENT_ADDR: `http://127.0.0.1:${port}` })).status === 0);
    return { tcp: `http://127.0.0.1:${port}`, unix: `unix://${socket}` };
  }

  test("reveal opens a wrap through a Proxy that forces its own token", async () => {
    const { tcp } = await startAgent("proxy", "force");
    const key = recipient();
    const encrypted_token = encrypt(parsePublicKey(key.pem), new Secret("wrapped"));
    const headers = { "X-Vault-Wrap-TTL": "5m" };
    const { wrap_info } = await vault.api("POST", "sys/wrapping/wrap", { encrypted_token }, { headers });
    const reveal = () =>
      home.helper(["reveal", `--key=${key.keyFile}`], { env: { VAULT_ADDR: tcp }, input: wrap_info.token });
    expect(await reveal()).toMatchObject({ status: 0, stdout: "wrapped\n" });
    expect(await reveal()).toMatchObject(failure(/already opened/));
  });

  test.each(["agent", "proxy"])("Vault's %s serves over TCP and a unix socket, with no token", async (kind) => {
    const { unix } = await startAgent(kind, true);
    // Twice, since a revoked shared token would fail the second.
    for (const _ of [1, 2]) {
      expect(await get([], { VAULT_ADDR: unix, HTTP_PROXY: "http://127.0.0.1:1" })).toMatchObject(FOUND);
    }
  });

  describe("within one CLI command", () => {
    /** A shell is the one parent of eleven calls. */
    const eleven = (flags, between = "") => [
      "sh",
      "-c",
      `for n in 1 2 3 4 5 6 7 8 9 10 11; do "$@" 2>/dev/null; ${between} done; true`,
      "sh",
      HELPER,
      ...flags,
      ...GET,
    ];

    test("a rejected login is sent once and shown once, and a correction counts at once", async () => {
      const { flags, env } = await vault.approle({ token_policies });
      const wrong = crypto.randomUUID();
      const file = home.write("secret-id", wrong);
      const correct = `[ $n = 10 ] && echo ${env.VAULT_SECRET_ID} > ${file};`;
      const { screen } = await runInTerminal(eleven([...flags, `--secret-id-file=${file}`], correct), {
        env: { ...home.env, ...env },
      });
      expect(screen).toMatch(
        /^terraform-credentials-vault: Vault rejected the approle login[^\n]*\n{"token":"stored"}\r\n$/,
      );
      expect(logins()).toHaveLength(2);

      const [record] = home.files().filter((name) => name.startsWith(".cache/"));
      const mode = (name) => statSync(home.file(name)).mode & 0o777;
      expect(mode(record), "the record's mode").toBe(0o600);
      expect(mode(".cache/terraform-credentials-vault"), "its folder's mode").toBe(0o700);
      expect(home.leaks([wrong, env.VAULT_ROLE_ID])).toEqual([]);
    });

    test("a time-out is waited for once, until another command or the record's expiry", async () => {
      proxy.failWhen(/./, () => {});
      const env = { ...home.env, VAULT_TOKEN: vault.token, VAULT_CLIENT_TIMEOUT: "500ms" };
      await run(eleven([]), { env });
      expect(proxy.log).toHaveLength(1);
      expect(await get([], env)).toMatchObject(failure(/did not answer within 0.5 s.*VAULT_CLIENT_TIMEOUT/));
      expect(await get([], env)).toMatchObject(failure(/earlier call/));
      expect(proxy.log).toHaveLength(2);
      const record = `.cache/terraform-credentials-vault/${process.pid}.json`;
      home.write(record, JSON.stringify({ ...JSON.parse(home.read(record)), expiresAt: Date.now() - 1 }));
      expect(await get([], env)).toMatchObject(failure(/^(?!.*earlier call)/));
    });

    test("an unwritable disk is no error", async () => {
      const env = { VAULT_TOKEN: "bogus", XDG_CACHE_HOME: home.write("a-file", "") };
      expect(await get([], env)).toMatchObject(failure(/^[^\n]*vault login[^\n]*\n$/));
      expect(await get([], { ...env, VAULT_TOKEN: vault.token })).toMatchObject(FOUND);
    });

    test.each(CLIS)("%s init, which hides the failure, shows it once on the terminal", async (cli) => {
      const registry = await startRegistry();
      onTestFinished(registry.stop);
      const { flags, env } = await vault.approle({ token_policies });
      home.withHelper([...flags, GET[0]]);
      home.write("main.tf", [1, 2, 3, 4, 5].map((n) => `module "m${n}" { source = "${registry.source}" }\n`).join(""));
      const options = { cwd: home.path, env: { ...home.env, ...registry.env, ...env, VAULT_SECRET_ID: "wrong" } };
      const { screen } = await runInTerminal([await tool(cli), "init"], options);
      expect(screen.match(/rejected the approle login/g)).toHaveLength(1);
      expect(logins()).toHaveLength(1);
    });
  });
});
