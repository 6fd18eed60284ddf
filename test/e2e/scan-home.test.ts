import { describe, expect, test } from "vitest";
import { Home } from "../support/home.ts";
import { plant, scan, shownIn } from "../support/scan.ts";

const secret = plant();
const block = `credentials "app.terraform.io" {\n  token = "${secret}"\n}\n`;
const json = JSON.stringify({ credentials: { "app.terraform.io": { token: secret } } }, null, 2);
const docker = JSON.stringify({ auths: { "ghcr.io": { auth: btoa(`ann:${secret}`) }, "quay.io": {} } }, null, 2);
const TOKEN = ["app.terraform.io token"];

const FILES = [
  [".terraformrc", block, TOKEN],
  [".tofurc", `oci_credentials "ghcr.io" {\n  username = "ann"\n  password = "${secret}"\n}\n`, ["ghcr.io password"]],
  [".terraformrc", `# token = "${secret}"\n`, ["(comment) text"]],
  [
    ".terraformrc",
    `credentials_helper "x" { args = ["--token=${secret}"] }`,
    [expect.stringContaining("credentials_helper")],
  ],
  [".terraform.d/credentials.tfrc.json", json, TOKEN],
  [".terraform.d/work.tfrc", block, TOKEN],
  [".config/opentofu/tofurc", block, TOKEN],
  [
    ".git-credentials",
    `https://ann:${secret}@github.com\nhttps://${secret}@gitlab.com:8443/a\n`,
    ["github.com password", "gitlab.com:8443 password"],
  ],
  [".config/git/credentials", `https://${secret}:x-oauth-basic@github.com\n`, ["github.com password"]],
  [
    ".netrc",
    `machine a.test\n  login ann\n  password ${secret}\ndefault login b password "x ${secret}"\n`,
    ["a.test password", "default password"],
  ],
  [".docker/config.json", docker, ["ghcr.io auth"]],
  [".config/containers/auth.json", docker, ["ghcr.io auth"]],
  [".vault-token", secret, ["Vault token"]],
];

const AS_SAVED = {
  "as written": (text) => text,
  "with a byte-order mark, CRLF and stray spaces": (text) => `\ufeff${text.replaceAll("\n", " \r\n")} \r\n`,
};

describe.each(Object.keys(AS_SAVED))("--home, on a file %s,", (form) => {
  test.each(FILES)("finds the secret in %s", async (name, content, expected) => {
    const home = new Home();
    home.write(name, AS_SAVED[form](content));
    const { places, findings, unread, status, text } = await scan(home, ["--home"], { cwd: home.file("tmp") });
    expect(unread).toEqual([]);
    expect(places).toEqual(expected);
    expect(findings[0].file).toBe(home.file(name));
    expect(status).toBe(2);
    expect(shownIn(text, [secret])).toEqual([]);
  });
});

test("stray copies are found, and their cure is to delete them", async () => {
  const home = new Home();
  home.write(".tofurc", "");
  const copies = {
    ".docker/config.json.bak": docker,
    ".netrc~": `machine a.test password ${secret}`,
    ".terraform.d/credentials.tfrc.json.backup": json,
    ".terraformrc.old": block,
    "credentials.tfrc copy.json": json,
    "project/.terraformrc": block,
  };
  for (const [name, content] of Object.entries(copies)) home.write(name, content);
  const { findings } = await scan(home, ["--home"], { cwd: home.file("project") });
  expect(findings.map(({ file }) => file).sort()).toEqual(Object.keys(copies).map((name) => home.file(name)));
  for (const { file, cure } of findings) expect(cure, file).toContain("Delete this file");
});

test("the files that variables name are read, and so are those that they hide", async () => {
  const home = new Home();
  const env = {
    TF_CLI_CONFIG_FILE: home.write("a/cli", block),
    DOCKER_CONFIG: home.file("b"),
    NETRC: home.write("c/net", `machine a.test password ${secret}`),
  };
  const files = [
    env.TF_CLI_CONFIG_FILE,
    home.write("b/config.json", docker),
    env.NETRC,
    home.write(".terraformrc", block),
  ];
  const { findings } = await scan(home, ["--home"], { env });
  expect(findings.map(({ file }) => file).sort()).toEqual(files.sort());
});

test("files that hold no secret are clean", async () => {
  const home = new Home().withHelper(["--vault-path=secret/data/tf", "--secret-id-file=/run/secrets/id"]);
  home.write(".tofurc", 'oci_credentials "ghcr.io" { docker_credentials_helper = "vault" }\n# Set token = yours\n');
  home.write(".terraform.d/credentials.tfrc.json", '{"credentials": {"a.test": {"token": ""}}}');
  home.write(
    ".docker/config.json",
    '{"auths": {"ghcr.io": {}}, "credsStore": "vault", "credHelpers": {"a.test": "pass"}}',
  );
  home.write(".git-credentials", "");
  home.write(".netrc", "# Never put a password here.\nmachine a.test login ann\n");
  home.write(".vault-token", "\n");
  expect(await home.helper(["scan", "--home"])).toMatchObject({ status: 0, stdout: "No findings in 7 files.\n" });
});

test.each([
  [".terraformrc", block.slice(0, -5)],
  [".docker/config.json", docker.slice(0, 60)],
  [".git-credentials", `https://ann:${secret}`],
])("%s is unread when it is cut off", async (name, content) => {
  const home = new Home();
  home.write(name, content);
  const { unread, status, text } = await scan(home, ["--home"]);
  expect(unread).toMatchObject([{ file: home.file(name) }]);
  expect(status).toBe(1);
  expect(shownIn(text, [secret])).toEqual([]);
});
