import { afterAll, beforeAll, expect, test } from "vitest";
import { run } from "../../src/helper/run.ts";
import { FAULTS, startProxy } from "../support/fault-proxy.ts";
import { Home, holdsSecret } from "../support/home.ts";
import { unique } from "../support/process.ts";
import { grants, startVault } from "../support/vault.ts";
import { useVirtualTime } from "../support/virtual-time.ts";

const HOST = "app.terraform.io";
const [OLD, NEW] = ["old", "new"].map((age) => ({ token: `${age}-${crypto.randomUUID()}` }));
const FILE = ".terraform.d/credentials.tfrc.json";

let vault;
let proxy;
let login;
beforeAll(async () => {
  vault = await startVault({ tls: false });
  proxy = await startProxy(vault.url);
  const policy = await vault.policy(grants({ "secret/*": ["create", "read", "update", "delete"] }));
  login = await vault.approle({ token_policies: [policy] });
});
afterAll(() => Promise.all([proxy.stop(), vault.stop()]));

let parentPid = 0;
async function inProcess(home, argv, input) {
  const result = { stdout: "", stderr: "" };
  const write = (stream) => async (text) => Object.assign(result, { [stream]: result[stream] + text });
  result.status = await run(argv, {
    ...{
      env: home.env,
      platform: "linux",
      calledAs: "terraform-credentials-vault",
      now: Date.now,
      parentPid: ++parentPid,
    },
    ...{ stdin: () => new Blob([input]).stream(), stdout: write("stdout"), stderr: write("stderr") },
    // As if on a terminal, so that the one that runs the tests is left alone.
    isTerminal: (stream) => stream === "stderr" && argv.includes("get"),
    beforeSignal() {},
  });
  return result;
}

const throughExecutable = (home, argv, input) => home.helper(argv, { input });

/** Each says what is in Vault beforehand, and what must be true of a run that claims success. */
const OPERATIONS = {
  get: { before: OLD, words: ["get", HOST], claim: ({ stdout }) => JSON.parse(stdout).token === OLD.token },
  store: { before: OLD, words: ["store", HOST], claim: (_, stored) => stored?.token === NEW.token },
  forget: { before: OLD, words: ["forget", HOST], claim: (_, stored) => stored === undefined },
  import: {
    words: ["import"],
    claim: (_, stored, home) => stored?.token === NEW.token && !home.read(FILE).includes(HOST),
  },
};

/** Gives how many requests the operation made. */
async function trial(runner, name, { flags, env }, label, inject) {
  const { before, words, claim } = OPERATIONS[name];
  const folder = unique("f");
  const home = new Home({ VAULT_ADDR: proxy.url, VAULT_CLIENT_TIMEOUT: "1s", ...env });
  if (before) await vault.write("secret", `${folder}/${HOST}`, before);
  const settings = [`--vault-path=secret/${folder}`, ...flags];
  if (name === "import") home.withHelper(settings).write(FILE, JSON.stringify({ credentials: { [HOST]: NEW } }));
  const act = () => runner(home, ["--verbose", ...settings, ...words], JSON.stringify(NEW));
  const stored = () => vault.read("secret", `${folder}/${HOST}`);

  proxy.log.length = 0;
  await inject();
  const result = await act();
  const requests = proxy.log.length;
  await proxy.heal();
  const loginTokens = proxy.log.flatMap(({ reply }) => /"client_token":"([^"]+)/.exec(reply)?.[1] ?? []);
  const secrets = [OLD.token, NEW.token, vault.token, login.env.VAULT_SECRET_ID, ...loginTokens];
  const said = name === "get" && result.status === 0 ? result.stderr : result.stdout + result.stderr;
  expect(holdsSecret(said, secrets), `${label}: ${said}`).toBe(false);
  expect(
    home.leaks(secrets).filter((file) => file !== FILE),
    label,
  ).toEqual([]);
  expect(said, label).not.toContain("Unexpected error");
  if (result.status === 0) {
    expect(claim(result, await stored(), home), label).toBe(true);
    return requests;
  }
  if (name === "import") expect(home.read(FILE), label).toContain(NEW.token);
  else {
    const untraced = result.stderr.replace(/^terraform-credentials-vault: Vault: [A-Z]+ http.*\n/gm, "");
    expect(result.stdout, label).toBe("");
    expect(untraced, label).toMatch(/^terraform-credentials-vault: .+\n$/);
  }
  // A corrected setting, so that the record of this failure does not answer in Vault's place.
  home.env.VAULT_CLIENT_TIMEOUT = "20s";
  const again = await act();
  expect(again.status, `${label}, then again`).toBe(0);
  expect(claim(again, await stored(), home), `${label}, then again`).toBe(true);
  return requests;
}

const withToken = () => ({ flags: [], env: { VAULT_TOKEN: vault.token } });

test.each(Object.keys(OPERATIONS))("%s tells the truth under every fault at every request", async (name) => {
  proxy.onHang = useVirtualTime();
  // With a login, which makes every request that a token does, and two more.
  const requests = await trial(inProcess, name, login, "no fault", () => {});
  expect(requests).toBeGreaterThan(3);
  for (let request = 0; request < requests; request++) {
    for (const [fault, inject] of Object.entries(FAULTS)) {
      for (const lasting of [false, true]) {
        await trial(inProcess, name, login, `${fault} ${lasting ? "from" : "at"} request ${request}`, () =>
          proxy.failAt(request, inject, { lasting }),
        );
      }
    }
  }
  expect((await proxy.elsewhere()).lines().filter((line) => line.includes("sign-in"))).toEqual([]);
});

test.each(Object.keys(FAULTS))("through the executable, get and store tell the truth under %s", async (fault) => {
  proxy.onHang = () => {};
  await trial(throughExecutable, "get", withToken(), "get", () => proxy.failAt(1, FAULTS[fault], { lasting: true }));
  await trial(throughExecutable, "store", withToken(), "store", () => proxy.failAt(2, FAULTS[fault]));
});
