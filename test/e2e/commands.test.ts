import { lstatSync, rmSync, statSync, symlinkSync } from "node:fs";
import { zipSync } from "fflate";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { tool } from "../../scripts/tools.ts";
import { encrypt, encryptAsJwe, parsePublicKey } from "../../src/core/rsa.ts";
import { Secret } from "../../src/core/secret.ts";
import { startProxy } from "../support/fault-proxy.ts";
import { Home } from "../support/home.ts";
import { issuer } from "../support/issuers.ts";
import { recipient, SAVED_FORMS } from "../support/keys.ts";
import { HELPER, run, runInTerminal, start, unique, waitFor } from "../support/process.ts";
import { startRegistry } from "../support/registry.ts";
import { startVault } from "../support/vault.ts";
import { startRig } from "../support/workspace.ts";

const FILE = ".terraform.d/credentials.tfrc.json";
const key = recipient();
const refusal = (cause) => ({ status: 1, stdout: "", stderr: expect.stringMatching(cause) });

describe.each(["vault", "vault-1.19"])("on %s", (release) => {
  let vault;
  let home;
  let folder;
  beforeAll(async () => {
    vault = await startVault({ version: release, tls: false });
  });
  afterAll(() => vault.stop());
  beforeEach(() => {
    folder = unique("f");
    home = new Home(vault.env).withHelper([`--vault-path=secret/data/${folder}`]);
  });

  const put = (host, data) => vault.write("secret", `${folder}/${host}`, data);
  const stored = (host) => vault.read("secret", `${folder}/${host}`);

  describe("import", () => {
    const credentials = { "a.example": { token: "s3cret-a", extra: { n: 1 } }, "B.example:443": { token: "s3cret-b" } };
    const text = `${JSON.stringify({ credentials }, null, 2)}\n`;

    test.each(Object.entries(SAVED_FORMS))(
      "moves whole objects out of a file with %s, and leaves no copy",
      async (_, save) => {
        home.write(FILE, save(text));
        expect(await home.helper(["import", "--dry-run"])).toMatchObject({
          status: 0,
          stdout: expect.stringContaining("would move 2 of 2"),
        });
        expect(home.read(FILE)).toBe(save(text));
        expect(await stored("a.example")).toBeUndefined();
        const result = await home.helper(["import"]);
        expect(result).toMatchObject({ status: 0, stdout: expect.stringMatching(/^(?!.*s3cret).*Moved 2 of 2/s) });
        expect(await stored("a.example")).toEqual(credentials["a.example"]);
        expect(await stored("b.example")).toEqual(credentials["B.example:443"]);
        expect(JSON.parse(home.read(FILE))).toEqual({ credentials: {} });
        expect(home.leaks(["s3cret-a", "s3cret-b"])).toEqual([]);
        expect((await home.helper(["import"])).stdout).toContain("nothing to import");
      },
    );

    test("keeps conflicts, what Vault would alter, hosts outside --hosts, and the rest of the file", async () => {
      await put("same.example", { token: "same" });
      await put("conflict.example", { token: "in Vault" });
      const kept =
        '"conflict.example":{"token":"s3cret"},"big.example":{"n":9007199254740993},"../x":{},"other.test":{}';
      symlinkSync(
        home.write("dotfiles/credentials", `{"credentials":{"same.example":{"token":"same"},${kept}},"more":1.50}`),
        home.file(FILE),
      );
      expect(await home.helper(["import", "--hosts=*.example"])).toMatchObject({
        status: 1,
        stdout: expect.stringMatching(
          /^(?!.*s3cret).*already in.*conflict.*round.*not a host.*outside --hosts.*Moved 1 of 5/s,
        ),
      });
      expect(home.read(FILE).replace(/\s/g, "")).toBe(`{"credentials":{${kept}},"more":1.50}`);
      expect(lstatSync(home.file(FILE)).isSymbolicLink(), "still a link").toBe(true);
      expect(statSync(home.file(FILE)).mode & 0o777, "the mode").toBe(0o600);
      expect(await stored("conflict.example")).toEqual({ token: "in Vault" });
    });

    test("keeps an entry that the installed helper would not return", async () => {
      home.write(FILE, text);
      const configure = (...flags) =>
        home.write(".terraformrc", `credentials_helper "vault" { args = ${JSON.stringify(flags)} }`);
      configure(`--vault-path=secret/${folder}`, "--hosts=a.example");
      expect(await home.helper(["import", "--hosts=*.example"])).toMatchObject({
        status: 1,
        stdout: expect.stringMatching(/installed --hosts leave it out.*Moved 1 of 2/s),
      });
      configure(`--vault-path=secret/${folder}`, "--auth=approle");
      expect(await home.helper(["import", "--auth=token"])).toMatchObject(refusal(/needs a role id/));
      home.write(".terraformrc", "");
      expect(await home.helper(["import", `--vault-path=secret/${folder}`])).toMatchObject(refusal(/install/));
      configure(`--vault-path=secret/${folder}`);
      home.write(".tofurc", 'credentials_helper "vault" { args = ["--vault-path=secret/elsewhere"] }');
      expect(await home.helper(["import"])).toMatchObject(refusal(/different settings/));
      rmSync(home.file(".tofurc"));
      rmSync(home.file(".terraform.d/plugins"), { recursive: true });
      expect(await home.helper(["import"])).toMatchObject(refusal(/configured but missing/));
      expect(home.read(FILE)).toContain("s3cret-b");
    });

    test("keeps an entry whose copy Vault would delete, and doctor reports that setting", async () => {
      const mount = await vault.mount({ config: { delete_version_after: "24h" } });
      home = new Home(vault.env).withHelper([`--vault-path=${mount}/data/tf`]);
      home.write(FILE, text);
      for (const flags of [["--dry-run"], [], []]) {
        expect(await home.helper(["import", ...flags])).toMatchObject({
          status: 1,
          stdout: expect.stringMatching(/kept in the file.*delete_version_after.* 0 of 2/s),
        });
      }
      expect(home.read(FILE)).toBe(text);
      expect((await home.helper(["doctor"])).stdout).toMatch(/! lifetime .*24 h.*delete_version_after/);
    });

    test("makes no copy of a shared token, and tells how the tfe provider gets its own", async () => {
      await put("team/app.terraform.io", { token: "team's" });
      home = new Home(vault.env).withHelper([`--vault-path=secret/${folder}`, `--shared-paths=secret/${folder}/team`]);
      home.write(FILE, `{"credentials":{"app.terraform.io":{"token":"team's"}}}`);
      expect((await home.helper(["import"])).stdout).toMatch(/already in \S+team.*Moved 1 of 1.*TFE_TOKEN.*exec/s);
      expect(await stored("app.terraform.io")).toBeUndefined();
    });

    test.each([
      [
        "JSON with trailing commas",
        '{"credentials":{"a.example":{"token":"s3cret,}","n":[1,],},},}',
        '{\n  "credentials": {}\n}\n',
      ],
      ["HCL", 'credentials "a.example" {\n  token = "s3cret,}"\n  n = [1]\n}\n', "{}\n"],
      [
        "HCL among other settings",
        '# Mine.\ncredentials "a.example" { token = "s3cret,}", n = [1] }\nb = true\n',
        "# Mine.\nb = true\n",
      ],
    ])("reads a file that is %s, as the CLIs do", async (_, content, rest) => {
      home.write(FILE, content);
      expect(await home.helper(["import"])).toMatchObject({ status: 0 });
      expect(await stored("a.example")).toEqual({ token: "s3cret,}", n: [1] });
      expect(home.read(FILE)).toBe(rest);
    });

    test("copies a block of a file that it does not edit, and names the lines to delete", async () => {
      const blocks =
        'credentials "c.example" {\n  token = "s3cret-c"\n}\ncredentials "a.example" { token = "s3cret-old" }\n';
      const original = home.read(".terraformrc");
      home.write(".terraformrc", original + blocks);
      home.write(FILE, text);
      const { stdout } = await home.helper(["import"]);
      expect(stdout).toMatch(/c\.example +copied to Vault.*delete lines 4 to 6 of ~\/\.terraformrc\n/);
      expect(stdout).toMatch(/a\.example +not copied, since .* has another token\. Delete line 7 of/);
      expect(stdout).toContain("Moved 1 of 4");
      expect(await stored("c.example")).toEqual({ token: "s3cret-c" });
      expect(home.read(".terraformrc")).toBe(original + blocks);
      expect(home.read(FILE), "the entry that hides the old token").toContain("s3cret-a");
      home.write(".terraformrc", original);
      expect((await home.helper(["import"])).stdout).toContain("Moved 1 of 1");
    });

    test("moves nothing to a place that the CLIs do not read", async () => {
      home.write(FILE, text);
      expect(await home.helper(["import", "--vault-path=secret/typo"])).toMatchObject(refusal(/another place/));
      expect((await home.helper(["import", `--vault-path=secret/${folder}`])).status).toBe(0);
      const got = await home.helper(["get", "b.example"], { env: { TF_TOKEN_VAULT_PATH: "secret/left-over" } });
      expect(got.stdout).toContain("s3cret-b");
    });

    test("keeps an entry that does not read back equal, or that changed meanwhile", async () => {
      const proxy = await startProxy(vault.url);
      onTestFinished(proxy.stop);
      home.write(FILE, text);
      proxy.failWhen(/^GET .*\/data\/.*a\.example$/, async (call) => {
        const real = await call.forward();
        home.write(FILE, text.replace("s3cret-b", "newer"));
        call.answer(real.status, real.body.replace("s3cret-a", "altered"));
      });
      expect(await home.helper(["import"], { env: { VAULT_ADDR: proxy.url } })).toMatchObject({
        status: 1,
        stdout: expect.stringContaining("did not read back equal"),
      });
      expect(home.read(FILE)).toMatch(/s3cret-a.*newer/s);
    });

    test.each(['{"credentials": {"a.example": s3cret}}', '{"credentials": {"a": {}, "a": {}}}', "[]"])(
      "leaves %s as it is",
      async (broken) => {
        home.write(FILE, broken);
        expect(await home.helper(["import"])).toMatchObject(refusal(/^(?!.*s3cret).*Correct it/));
        expect(home.read(FILE)).toBe(broken);
      },
    );
  });

  describe("list", () => {
    test("shows live hosts with version and time, and reads no value", async () => {
      expect((await home.helper(["list"])).stdout).toContain("No host is stored");
      for (const host of ["a.example", "a.example", "gone.example", "sub/b.example"]) {
        await put(host, { token: "s3cret" });
      }
      await vault.api("DELETE", `secret/data/${folder}/gone.example`);
      expect(JSON.parse((await home.helper(["list", "--json"])).stdout)).toEqual([
        {
          host: "a.example",
          protocol: "terraform",
          folder: `secret/${folder}`,
          outranked: false,
          version: 2,
          stored_at: expect.stringMatching(/^\d{4}-.*Z$/),
          by_provider: false,
        },
      ]);
      expect((await home.helper(["list"])).stdout).toMatch(/^HOST +VERSION +STORED\na\.example +2 +\S+\n$/);
    });

    test("shows progress on a terminal when it is slow, and get never does", async () => {
      const proxy = await startProxy(vault.url, { delayMs: 2300 });
      onTestFinished(proxy.stop);
      const options = { env: { ...home.env, VAULT_ADDR: proxy.url } };
      const [list, get, piped] = await Promise.all([
        runInTerminal([HELPER, "list"], options),
        runInTerminal([HELPER, "get", "a.example"], options),
        home.helper(["list"], options),
      ]);
      expect(list.screen).toContain("Asking Vault\r\x1b[KNo host");
      expect(get.screen).toBe("{}\r\n");
      expect(piped.stderr).toBe("");
    });
  });

  describe("policy", () => {
    /** The policy with each of its capabilities taken away in turn. */
    const weakened = (text) =>
      [...text.matchAll(/"(create|read|update|delete|list)"(, )?/g)].map(
        ({ 0: found, index }) => text.slice(0, index) + text.slice(index + found.length),
      );
    const READS = [["get", "old.example"], ["list"], ["exec", "--", "true"]];
    const WRITES = [
      ["store", "new.example"],
      ["store", "new.example"],
      ["forget", "new.example"],
    ];

    async function helperWorks(text, calls) {
      await put("old.example", { token: "t" });
      await vault.api("DELETE", `secret/metadata/${folder}/new.example`);
      const options = { env: { VAULT_TOKEN: await vault.tokenFor(text) }, input: "{}" };
      for (const args of calls) if ((await home.helper(args, options)).status !== 0) return false;
      return true;
    }

    test.each([
      ["read-only", READS],
      ["read-write", [...READS, ...WRITES]],
    ])("%s is enough, and each capability is needed", async (use, calls) => {
      const text = (await home.helper(["policy", `--for=${use}`])).stdout;
      expect(await helperWorks(text, calls)).toBe(true);
      expect(await helperWorks(text, [[`--vault-path=secret/data/${folder}/sub`, "get", "a.example"]])).toBe(false);
      expect(weakened(text).length).toBeGreaterThan(2);
      for (const less of weakened(text)) expect(await helperWorks(less, calls), less).toBe(false);
    });

    test("sink is enough, and each capability is needed", async () => {
      const rig = await startRig(issuer("keenauth_directory_token"), vault);
      onTestFinished(rig.stop);
      async function sinkWorks(text) {
        const space = await rig.workspace({ createFirst: true, env: { VAULT_TOKEN: await vault.tokenFor(text) } });
        const config = { public_key: key.pem, vault_wrap: {}, vault_kv: { path: `secret/${folder}/${unique("t")}` } };
        const runs = [await space.apply(config), await space.apply({ ...config, label: "New" }), await space.destroy()];
        return runs.every(({ error, warning }) => !error && !warning);
      }
      const text = (await home.helper(["policy", "--for=sink"])).stdout;
      expect(await sinkWorks(text)).toBe(true);
      expect(weakened(text).length).toBeGreaterThan(2);
      for (const less of weakened(text)) expect(await sinkWorks(less), less).toBe(false);
    });

    test("a path stays text", async () => {
      const policy = (path) => home.helper(["policy", `--vault-path=${path}`]);
      expect(await policy("secret/a*")).toMatchObject(refusal(/wildcard/));
      const { stdout } = await policy('secret/data/a" {} path "sys');
      const VAULT_TOKEN = await vault.tokenFor(stdout);
      expect(
        (await home.helper(['--vault-path=secret/a" {} path "sys', "get", "a.example"], { env: { VAULT_TOKEN } }))
          .stdout,
      ).toBe("{}\n");
    });
  });

  describe("exec", () => {
    const variables = async (flags, env) =>
      (await home.helper(["exec", ...flags, "--", "env"], { env })).stdout
        .split("\n")
        .filter((line) => line.startsWith("TF_TOKEN"))
        .sort();

    test("sets a variable for each stored host, or for --hosts", async () => {
      for (const host of ["my-host.example", "localhost:8443", "a_b.example"]) {
        await put(host, { token: `for ${host}` });
      }
      await put("no-token.example", { other: 1 });
      expect(await variables([])).toEqual([
        "TF_TOKEN_localhost:8443=for localhost:8443",
        "TF_TOKEN_my__host_example=for my-host.example",
      ]);
      for (const hosts of ["*.example", "my-host.example,absent.example"]) {
        expect(await variables([`--hosts=${hosts}`])).toEqual(["TF_TOKEN_my__host_example=for my-host.example"]);
      }
      expect(await variables(["--hosts=*.example"], { TF_TOKEN_my__host_example: "mine" })).toEqual([
        "TF_TOKEN_my__host_example=mine",
      ]);
    });

    test("an empty variable gives way to the stored token, and another spelling of a set one wins", async () => {
      await put("my-host.example", { token: "stored" });
      for (const name of ["TF_TOKEN_my__host_example", "TF_TOKEN_My-Host_example"]) {
        expect(await variables([], { [name]: "" })).toEqual(["TF_TOKEN_my__host_example=stored"]);
        expect(await variables([], { [name]: "mine" })).toEqual([`${name}=mine`]);
      }
    });

    test("sets TFE_TOKEN from the token of TFE_HOSTNAME or app.terraform.io", async () => {
      const tfeToken = async (env) => (await home.helper(["exec", "--", "printenv", "TFE_TOKEN"], { env })).stdout;
      await put("app.terraform.io", { token: "hcp" });
      await put("tfe.example", { token: "enterprise" });
      expect(await tfeToken({ TFE_TOKEN: "" })).toBe("hcp\n");
      expect(await tfeToken({ TFE_HOSTNAME: "TFE.example" })).toBe("enterprise\n");
      expect(await tfeToken({ TFE_HOSTNAME: "absent.example" })).toBe("");
      expect(await tfeToken({ TFE_TOKEN: "mine" })).toBe("mine\n");
    });

    test("lets Terragrunt download a tfr:// source from a private registry", async () => {
      const registry = await startRegistry();
      onTestFinished(registry.stop);
      // Terragrunt looks a token up without the port.
      await put("127.0.0.1", { token: registry.token });
      home.write("unit/terragrunt.hcl", `terraform {\n source = "tfr://${registry.source}?version=1.0.0"\n}\n`);
      const options = { cwd: home.file("unit"), env: { ...home.env, ...registry.env, TG_TF_PATH: await tool("tofu") } };
      const init = [await tool("terragrunt"), "init", "-no-color"];
      expect(await run(init, options)).toMatchObject({ status: 1, text: expect.stringContaining("Error downloading") });
      expect(await run([HELPER, "exec", "--", ...init], options)).toMatchObject({ status: 0 });
      expect(home.leaks([registry.token])).toEqual([]);
    });

    test("passes on arguments, input, the exit status and signals", async () => {
      expect(
        await home.helper(["exec", "--", "sh", "-c", 'cat; echo "$1"; exit 7', "sh", "--help"], { input: "in " }),
      ).toMatchObject({ status: 7, stdout: "in --help\n" });
      expect(await home.helper(["exec", "--", "sh", "-c", "yes | head -1"])).toMatchObject({
        stdout: "y\n",
        stderr: "",
      });
      const { child, done } = start(
        [HELPER, "exec", "--", "sh", "-c", 'trap "exit 9" TERM; touch ready; while :; do sleep 0.05; done'],
        { cwd: home.path, env: home.env },
      );
      await waitFor("the command", () => home.files().includes("ready"));
      child.kill("SIGTERM");
      expect((await done).status).toBe(9);
      expect((await home.helper(["exec", "--", "no-such-command"])).status).toBe(127);
      for (const file of [home.write("script", "#!/nonexistent", 0o755), home.write("text", "", 0o644)]) {
        expect(await home.helper(["exec", "--", file]), file).toMatchObject({
          status: 126,
          stderr: expect.stringMatching(/^terraform-credentials-vault: The command .*\n$/),
        });
      }
      await put("nul.example", { token: "a\0b" });
      expect(await home.helper(["exec", "--", "true"])).toMatchObject(refusal(/nul.example does not fit/));
      expect(await home.helper(["exec", "--", "echo", "ran"], { env: { VAULT_TOKEN: "bogus" } })).toMatchObject(
        refusal(/vault login/),
      );
    });

    test("lets Terragrunt's provider cache into a private registry", async () => {
      const registry = await startRegistry();
      onTestFinished(registry.stop);
      const [os, arch] = [process.platform, process.arch === "x64" ? "amd64" : process.arch];
      const filename = `terraform-provider-demo_1.0.0_${os}_${arch}.zip`;
      const zip = zipSync({
        "terraform-provider-demo_v1.0.0": [Buffer.from("#!/bin/sh\n"), { os: 3, attrs: 0o100755 << 16 }],
      });
      const shasum = new Bun.CryptoHasher("sha256").update(zip).digest("hex");
      const at = (path) => `https://${registry.host}/${path}`;
      const download = {
        protocols: ["6.0"],
        os,
        arch,
        filename,
        shasum,
        download_url: at(filename),
        shasums_url: at("SUMS"),
        shasums_signature_url: at("SUMS.sig"),
      };
      registry.otherRoutes = (request, guarded) =>
        ({
          [at("providers/acme/demo/versions")]: guarded(() =>
            Response.json({ versions: [{ version: "1.0.0", protocols: ["6.0"], platforms: [{ os, arch }] }] }),
          ),
          [at(`providers/acme/demo/1.0.0/download/${os}/${arch}`)]: guarded(() => Response.json(download)),
          [at(filename)]: () => new Response(zip),
          [at("SUMS")]: () => new Response(`${shasum}  ${filename}\n`),
          [at("SUMS.sig")]: () => new Response(""),
        })[request.url]?.(request);
      // Terragrunt looks a token up without the port.
      await put("127.0.0.1", { token: registry.token });
      home.write("unit/terragrunt.hcl", "");
      home.write(
        "unit/main.tf",
        `terraform {\n required_providers {\n demo = { source = "${registry.host}/acme/demo" }\n }\n}\n`,
      );
      const env = {
        ...home.env,
        ...registry.env,
        TG_TF_PATH: await tool("tofu"),
        TG_PROVIDER_CACHE: "1",
        TG_PROVIDER_CACHE_REGISTRY_NAMES: registry.host,
        TG_NON_INTERACTIVE: "true",
      };
      const init = [await tool("terragrunt"), "init", "-no-color"];
      expect((await run(init, { cwd: home.file("unit"), env })).status).not.toBe(0);
      expect(await run([HELPER, "exec", "--", ...init], { cwd: home.file("unit"), env })).toMatchObject({
        status: 0,
        text: expect.stringContaining("successfully initialized"),
      });
      expect(home.leaks([registry.token])).toEqual([]);
    });
  });

  describe("reveal", () => {
    const ciphertext = encrypt(parsePublicKey(key.pem), new Secret("the-token"));
    const REVEALED = { status: 0, stdout: "the-token\n", stderr: "" };
    const reveal = (input, keyFile = key.keyFile) =>
      home.helper(["reveal", "--key", keyFile], { input, env: { VAULT_TOKEN: "" } });
    const wrap = async (path = "sys/wrapping/wrap", data = { encrypted_token: ciphertext }) =>
      (await vault.api("POST", path, data, { headers: { "X-Vault-Wrap-TTL": "60" } })).wrap_info.token;
    const unopened = async (token) => (await vault.request("POST", "sys/wrapping/lookup", { token })).status === 200;

    test.each(Object.entries(SAVED_FORMS))(
      "opens a ciphertext and a wrap, with %s in the input and the key",
      async (_, save) => {
        const keyFile = home.write("key.pem", save(key.privatePem));
        for (const input of [ciphertext.replace(/.{76}/g, "$&\n"), `"${ciphertext}"`, await wrap()]) {
          expect(await reveal(save(`${input}\n`), keyFile)).toMatchObject(REVEALED);
        }
      },
    );

    test("opens a JWE of any length, with its own key alone", async () => {
      const json = JSON.stringify({ private_key: "long ".repeat(2000) });
      const jwe = await encryptAsJwe(parsePublicKey(key.pem), new Secret(json));
      expect(await reveal(jwe)).toMatchObject({ status: 0, stdout: `${json}\n` });
      expect(await reveal(await wrap(undefined, { encrypted_token: jwe }))).toMatchObject({ stdout: `${json}\n` });
      expect(await reveal(jwe, recipient().keyFile)).toMatchObject(refusal(/does not open/));
    });

    test("takes a paste of any length on a terminal, without echo, up to Enter", async () => {
      const jwe = await encryptAsJwe(parsePublicKey(key.pem), new Secret(`"${"long".repeat(2000)}"`));
      const pasting = (text) =>
        runInTerminal([HELPER, "reveal", "--key", key.keyFile], { env: home.env, answers: { Paste: text } });
      const folded = `${ciphertext.replace(/.{76}/g, "$&\r")}\r`;
      expect(await pasting(folded)).toEqual({ status: 0, screen: expect.stringMatching(/Enter: \r\nthe-token\r\n$/) });
      expect(await pasting(`${jwe}\r`)).toMatchObject({ status: 0, screen: expect.stringContaining("longlong") });
      expect(await pasting("abc\x03")).toMatchObject({ status: 1, screen: expect.stringContaining("Interrupted") });
    });

    test("opens no wrap without a usable key and a stdout, or from another path", async () => {
      const token = await wrap();
      expect(await reveal(token, home.write("public.pem", key.pem))).toMatchObject(refusal(/no PEM private key/));
      const foreign = await wrap("auth/token/create", {});
      expect(await reveal(foreign)).toMatchObject(refusal(/made by auth\/token\/create/));
      for (const redirection of [">&-", ">/dev/null"]) {
        const script = `echo ${token} | "$0" reveal --key ${key.keyFile} ${redirection}`;
        expect(await run(["sh", "-c", script, HELPER], { env: home.env })).toMatchObject(refusal(/left unopened/));
      }
      expect(await unopened(token), "our wrap").toBe(true);
      expect(await unopened(foreign), "the foreign wrap").toBe(true);
      await reveal(token);
      expect(await reveal(token)).toMatchObject(refusal(/already opened/));
      expect(await reveal("<sensitive>")).toMatchObject(refusal(/neither/));
    });

    test("hands back what an opened wrap held when it cannot decrypt it", async () => {
      const result = await reveal(await wrap(), recipient().keyFile);
      expect(result).toMatchObject(refusal(/does not open/));
      expect(await reveal(result.stderr.trim().split("\n").at(-1))).toMatchObject(REVEALED);
      const broken = `echo ${await wrap()} | { sleep 0.3; "$0" reveal --key ${key.keyFile}; } | true`;
      expect((await run(["sh", "-c", broken, HELPER], { env: home.env })).stderr).toContain(ciphertext);
      const other = await reveal(await wrap(undefined, { other: "content" }));
      expect(other.status).toBe(1);
      expect(JSON.parse(other.stdout)).toEqual({ other: "content" });
    });

    test.each(["pkcs8", "pkcs1"])("asks for the passphrase of a %s key on the terminal, without echo", async (type) => {
      const keyFile = home.write(
        "locked.pem",
        key.privateKey.export({ type, format: "pem", cipher: "aes-256-cbc", passphrase: "open sésame" }),
      );
      const token = await wrap();
      const typing = (text) =>
        runInTerminal(["sh", "-c", `echo ${token} | "$0" reveal --key ${keyFile}`, HELPER], {
          env: home.env,
          answers: { Passphrase: text },
        });
      expect(await reveal(token, keyFile)).toMatchObject(refusal(/no terminal/));
      expect(await run([HELPER, "prompt", "Passphrase"], { env: home.env })).toMatchObject(refusal(/part of reveal/));
      const both = await runInTerminal([HELPER, "reveal", "--key", keyFile], {
        env: home.env,
        answers: { Paste: `${ciphertext}\r`, Passphrase: "open sésame\r" },
      });
      expect(both, "after a paste").toMatchObject({ status: 0, screen: expect.stringContaining("the-token") });
      expect(await typing("wrong\r")).toMatchObject({
        status: 1,
        screen: expect.stringContaining("does not open the key"),
      });
      expect(await typing("open sésamx\x7fe\r")).toEqual({
        status: 0,
        screen: "Passphrase for the key: \r\nthe-token\r\n",
      });
    });
  });
});
