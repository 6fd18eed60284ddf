import { mkdirSync, symlinkSync, truncateSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { unzipSync, zipSync } from "fflate";
import { beforeAll, describe, expect, test } from "vitest";
import { Home } from "../support/home.ts";
import { HELPER, mustRun, runInTerminal } from "../support/process.ts";
import { plant, resource, scan, shownIn, stateOf } from "../support/scan.ts";

const secret = plant();
const password = (address, value = secret, instance = {}) =>
  resource(address, { result: value }, { marked: ["result"], ...instance });
const STATE = stateOf([password("random_password.db")]);
const scanState = (resources, args = []) => scan(new Home(), [...args, "-"], { input: stateOf(resources) });

let plan;
beforeAll(async () => {
  const text = `resource "terraform_data" "a" { input = sensitive("${secret}") }`;
  const module = await new Home().module("tofu", text, { trace: false });
  await module.must("plan", "-out=plan");
  plan = await Bun.file(`${module.path}/plan`).bytes();
});

describe("a folder", () => {
  test("is searched by content, and other files are left alone", async () => {
    const home = new Home();
    home.write("a/b/saved.txt", plan);
    home.write("a/rezipped", zipSync(Object.fromEntries(Object.entries(unzipSync(plan)).reverse())));
    home.write("bom.json", `\ufeff${JSON.stringify(JSON.parse(STATE), null, 2).replaceAll("\n", "\r\n")}`);
    home.write("powershell.json", Buffer.from(`\ufeff${STATE}`, "utf16le"));
    home.write("moved/terraform.tfstate", "");
    home.write("function.zip", zipSync({ "index.js": Buffer.from(secret) }));
    home.write("package.json", '{"version": "1.0.0", "terraform_version": ');
    home.write("version.json", '{"terraform_version": "1.11.5", "platform": "linux_amd64"}');
    home.write("schemas.json", '{"format_version": "1.0", "provider_schemas": {}}');
    home.write(".terraform.tfstate.lock.info", '{"ID": "a"}');
    symlinkSync(home.file("bom.json"), home.file("linked"));
    symlinkSync(home.path, home.file("a/loop"));
    symlinkSync("self", home.file("self"));
    symlinkSync("nowhere", home.file("broken"));

    const { findings, unread } = await scan(home, [".", "bom.json"]);
    expect(unread).toEqual([]);
    expect([...new Set(findings.map(({ file }) => file))]).toEqual([
      "a/b/saved.txt",
      "a/rezipped",
      "bom.json",
      "linked",
      "powershell.json",
    ]);
  });

  test("with nothing to scan says so", async () => {
    expect(await new Home().helper(["scan"])).toMatchObject({ status: 0, stdout: "Found no file to scan.\n" });
  });

  test("gives the copy of a secret that only another file marks", async () => {
    const home = new Home();
    home.write("terraform.tfstate.backup", STATE);
    home.write("terraform.tfstate", stateOf([resource("aws_instance.a", { user_data: `login ${secret}` })]));
    expect((await scan(home, [])).findings[0]).toEqual({
      file: "terraform.tfstate",
      address: "aws_instance.a",
      attribute: "user_data",
      reason: "a copy of random_password.db.result in terraform.tfstate.backup",
      cure: "Remove the reference that copies it. Then rotate it.",
    });
  });
});

describe("a file is unread, and the status is 1, if it", () => {
  const rezipped = (files) => zipSync({ ...unzipSync(plan), ...files });
  /** Overwrites the size that the zip's directory declares for its first file. */
  const declaring = (size, zip) => {
    const bytes = Buffer.from(zip);
    bytes.writeUInt32LE(size, bytes.readUInt32LE(bytes.length - 6) + 24);
    return bytes;
  };
  const deep = JSON.parse(`${"[".repeat(201)}"a"${"]".repeat(201)}`);

  test.each([
    ["is state that is cut off", () => STATE.slice(0, STATE.indexOf(secret) + 20), "cut off"],
    ["is a plan that is cut off", () => plan.slice(0, -30), "cut off"],
    ["is a plan with a wrong byte", () => plan.with(60, plan[60] ^ 1), "damaged"],
    ["is a plan whose changes are cut off", () => rezipped({ tfplan: unzipSync(plan).tfplan.slice(0, 40) }), "cut off"],
    ["is newer state", () => STATE.replace('"version":4', '"version":5'), "unknown version"],
    [
      "is state of Terraform 0.11",
      () => '{"version":3,"serial":1,"modules":[{"resources":{"a":{}}}]}',
      "unknown version",
    ],
    ["is a newer plan", () => rezipped({ tfplan: new Uint8Array([8, 4]) }), "unknown version"],
    ["is newer JSON output", () => '{"format_version":"2.0","terraform_version":"3.0.0"}', "unknown version"],
    ["has another shape than state has", () => stateOf({ a: secret }), "damaged"],
    ["nests too deep", () => stateOf([resource("a.b", { deep })]), "200 levels"],
    ["declares that it unpacks to too much", () => declaring(2 ** 31, plan), "more than 1024 MiB"],
    ["unpacks to more than it declares", () => declaring(9, rezipped({ tfplan: new Uint8Array(2 ** 22) })), "damaged"],
    [
      "holds a value that unpacks to too much",
      () =>
        stateOf([
          resource("a.b", { data: Buffer.concat(Array(257).fill(gzipSync(Buffer.alloc(2 ** 20)))).toString("base64") }),
        ]),
      "more than 256 MiB",
    ],
  ])("%s", async (_, content, reason) => {
    const home = new Home();
    home.write("found/by-content", content());
    home.write("good.tfstate", STATE);
    const { unread, places, status, text } = await scan(home, []);
    expect(unread).toEqual([{ file: "found/by-content", reason: expect.stringContaining(reason) }]);
    expect(places, "the other file's findings").toEqual(["random_password.db result"]);
    expect(status).toBe(1);
    expect(shownIn(text, [secret])).toEqual([]);
  });

  test("is what a failed `state pull` leaves", async () => {
    const home = new Home();
    home.write("pulled.tfstate", "");
    expect(await scan(home, [])).toMatchObject({ status: 1, unread: [{ file: "pulled.tfstate" }] });
  });

  test("has the name of state, but is a broken link or a pipe", async () => {
    const home = new Home();
    symlinkSync("nowhere", home.file("broken.tfstate"));
    symlinkSync("loop.tfstate", home.file("loop.tfstate"));
    await mustRun(["mkfifo", home.file("pipe.tfstate"), home.file("other-pipe")], { env: home.env });
    const { unread, status } = await scan(home, []);
    expect(unread.map(({ file }) => file)).toEqual(["broken.tfstate", "loop.tfstate", "pipe.tfstate"]);
    expect(status).toBe(1);
  });

  test("is JSON below a wrapper's log line", async () => {
    const home = new Home();
    home.write("state.json", `[command]/usr/bin/terraform state pull\n${STATE}`);
    expect(await scan(home, [])).toMatchObject({ status: 1, unread: [{ file: "state.json" }] });
  });

  test("is named after a folder whose search passed over it", async () => {
    const home = new Home();
    home.write("plan.json", "");
    expect(await scan(home, [".", "plan.json"])).toMatchObject({ status: 1, unread: [{ file: "plan.json" }] });
  });

  test("is too large, missing, of another kind, or empty input", async () => {
    const home = new Home();
    truncateSync(home.write("huge.tfstate", STATE), 513 * 2 ** 20);
    home.write("main.tf", `password = "${secret}"`);
    mkdirSync(home.file("folder"));
    home.write("folder/terraform.tfstate", "{");
    const { unread, status, text } = await scan(home, ["huge.tfstate", secret, "main.tf", "folder", "-", "typo"], {
      input: "",
    });
    expect(unread.map(({ file, reason }) => `${file}: ${reason}`)).toEqual([
      "huge.tfstate: It is over 512 MiB, which is the limit.",
      "[path 2]: It does not exist. Check the path.",
      "main.tf: It is not state, a saved plan or the output of `show -json`.",
      "folder/terraform.tfstate: It is cut off or damaged. Get a whole copy, or delete it.",
      "-: It is empty. Check the command that wrote it.",
      "[path 6]: It does not exist. Check the path.",
    ]);
    expect(status).toBe(1);
    expect(shownIn(text, [secret])).toEqual([]);
  });
});

describe("no part of a value shows through", () => {
  const token = `ghp_${"aB3d".repeat(9)}`;

  test.each([
    ["the secret", secret],
    ["a part of it", secret.slice(5, 15)],
    ["its base64", btoa(secret)],
    ["a token", `for ${token}`],
    ["a short secret", "x-s3cr3t"],
  ])("a key that holds %s", async (_, key) => {
    const resources = [
      password("random_password.a", secret, { index_key: key }),
      { ...password("random_password.b", "s3cr3t"), module: `module.m[${JSON.stringify(key)}]` },
      resource("terraform_data.c", { input: { [key]: { password: plant() } } }),
    ];
    const { places, text } = await scanState(resources);
    expect(places).toContain("random_password.a[(hidden)] result");
    expect(places).toContain("module.m[(hidden)].random_password.b result");
    expect(shownIn(text, [key])).toEqual([]);
    expect(shownIn((await new Home().helper(["scan", "-"], { input: stateOf(resources) })).text, [key])).toEqual([]);
  });

  test("but a key stays that only lies beside a secret", async () => {
    const key = "DB_PASSWORD";
    const json = JSON.stringify({ [key]: secret });
    const resources = [resource("a.b", { json }, { marked: ["json"] }), resource("a.c", { env: { [key]: plant() } })];
    expect((await scanState(resources)).places).toEqual(["a.b json", "a.c env.DB_PASSWORD"]);
  });

  test("the keys of a sensitive map", async () => {
    const { places } = await scanState([resource("a.b", { data: { [secret]: "value" } }, { marked: ["data"] })]);
    expect(places).toEqual(["a.b data"]);
  });

  test("the name of a file or of a resource", async () => {
    const home = new Home();
    home.write(`${secret}/a.tfstate`, stateOf([password(`random_password.${secret}`)]));
    home.write(`${token}.tfstate`, "{");
    const { findings, unread } = await scan(home, []);
    expect(findings).toMatchObject([{ file: "(hidden)/a.tfstate", address: "random_password.(hidden)" }]);
    expect(unread).toMatchObject([{ file: "(hidden).tfstate" }]);
  });
});

describe("--ignore", () => {
  const resources = [
    password("random_password.a", plant(), { index_key: "x,y" }),
    password("random_password.ab", plant()),
    { ...password("random_password.c", plant()), module: "module.old[0]" },
    { ...resource("vault_kv_secret.d", { data: { a: plant() }, data_json: plant() }), mode: "data" },
  ];

  test.each([
    ["random_password.a", 1],
    ['random_password.a["x,y"]', 1],
    ['random_password.a["z"]', 0],
    ["random_password.a.result", 1],
    ["random_password.*", 2],
    ["random_password.*.result", 2],
    ["*random_password.*.result", 3],
    ["module.old", 1],
    ["*.result", 3],
    ["result", 3],
    ["data", 1],
    ["module.old, data.*,", 3],
  ])("%s hides %i", async (patterns, hidden) => {
    const { findings, ignored } = await scanState(resources, [`--ignore=${patterns}`]);
    expect(ignored).toBe(hidden);
    expect(findings).toHaveLength(5 - hidden);
  });

  test("leaves the copies of what it hides", async () => {
    const copy = resource("aws_instance.a", { user_data: secret });
    const { places } = await scanState([password("random_password.a"), copy], ["--ignore=random_password.a"]);
    expect(places).toEqual(["aws_instance.a user_data"]);
  });

  test("that hides everything gives status 0, and the summary counts", async () => {
    const result = await new Home().helper(["scan", "--ignore=*", "-"], { input: stateOf(resources) });
    expect(result).toMatchObject({ status: 0, stdout: "No findings in 1 file. 5 findings ignored.\n" });
  });
});

describe("the report", () => {
  test("is grouped by resource, and a name cannot act on the terminal", async () => {
    const home = new Home();
    const many = { ...password("random_password.many"), instances: [] };
    for (let key = 0; key < 3; key++) many.instances.push(...password("a.b", plant(), { index_key: key }).instances);
    const one = resource("aws_db_instance.main", { password: secret, url: `db://${secret}` }, { index_key: "eu" });
    home.write("a\x1b[2J.tfstate", stateOf([many, one], { key: { value: plant(), sensitive: true } }));
    expect((await home.helper(["scan"])).stdout).toBe(`a\\u001b[2J.tfstate
  ✗ aws_db_instance.main["eu"]
      password  named like a secret
      url       a copy of aws_db_instance.main["eu"].password
  → Move it to a sealed_resource or a write-only argument. Then rotate it.
  → Remove the reference that copies it. Then rotate it.
  ✗ output.key
      value  marked sensitive
  → Remove the output, and let its readers get the secret from Vault. Then rotate it.
  ✗ random_password.many (3 instances)
      result  marked sensitive
  → Move it to a sealed_resource or a write-only argument. Then rotate it.

6 findings in 1 of 1 file.
`);
  });

  test("of a clean scan in JSON is two empty lists", async () => {
    const { stdout, status } = await scanState([]);
    expect(JSON.parse(stdout)).toEqual({ findings: [], unread: [] });
    expect(status).toBe(0);
  });

  test("follows progress on a terminal", async () => {
    const home = new Home();
    home.write("a.tfstate", STATE);
    // The input is held back until the progress has shown.
    const script = '(read go </dev/tty; cat a.tfstate) | "$0" scan -';
    const { screen, status } = await runInTerminal(["sh", "-c", script, HELPER], {
      cwd: home.path,
      env: { ...home.env, TERM: "xterm" },
      answers: { "Reading file 1": "\n" },
    });
    expect(screen).toContain("\r\x1b[K\x1b[1mstdin\x1b[0m");
    expect(status).toBe(2);
  });

  test("does not wait for a terminal as its input", async () => {
    const { screen, status } = await runInTerminal([HELPER, "scan", "-"], { env: new Home().env });
    expect(screen).toContain("Pipe state or a plan in.");
    expect(status).toBe(1);
  });
});
