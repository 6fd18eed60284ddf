import { createHash } from "node:crypto";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { zipSync } from "fflate";
import { afterEach, beforeEach, describe, expect, test } from "vitest";
import { obtain } from "../../scripts/tools.ts";

const PROGRAM = new TextEncoder().encode("#!/bin/sh\necho downloaded\n");
const FILES = {
  "widget.zip": zipSync({ LICENSE: new Uint8Array(1), widget: PROGRAM }),
  "widget-provider.zip": zipSync({ widget_x5: PROGRAM }),
  "widget.tar.gz": await new Bun.Archive({ LICENSE: "text", widget: PROGRAM }, { compress: "gzip" }).bytes(),
  widget_linux: PROGRAM,
  "empty.zip": zipSync({ LICENSE: new Uint8Array(1) }),
};
// The prefix is the fourth argument. PATH holds only the fakes, so other programs need their full path.
const CONDA_INSTALLS = `/bin/mkdir -p "$4/bin"
printf '#!/bin/sh\\necho conda\\n' > "$4/bin/widget"
/bin/chmod +x "$4/bin/widget"`;

let root;
let cache;
let server;
let sums;
let requests;

beforeEach(() => {
  root = realpathSync(mkdtempSync(join(tmpdir(), "tools-test-")));
  cache = join(root, "cache");
  for (const folder of ["bin", "home", "cache"]) mkdirSync(join(root, folder));
  sums = Object.entries(FILES)
    .map(([name, bytes]) => `${createHash("sha256").update(bytes).digest("hex")}  ${name}\n`)
    .join("");
  requests = [];
  server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    fetch(request) {
      const name = new URL(request.url).pathname.slice(1);
      const body = name === "SUMS" ? sums : FILES[name];
      requests.push(name);
      return new Response(body, { status: body ? 200 : 404 });
    },
  });
});

afterEach(async () => {
  await server.stop(true);
  rmSync(root, { recursive: true });
});

function getWidget({ file = "widget.zip", ...overrides } = {}) {
  const release = { url: `${server.url}${file}`, sumsUrl: `${server.url}SUMS` };
  const recipe = { version: "2.0.0", accepts: ">=1.11", packageName: "widget", path: "bin/widget", release };
  const env = { PATH: join(root, "bin"), HOME: join(root, "home"), TF_LOG: "trace", VAULT_TOKEN: "secret" };
  return obtain({ ...recipe, ...overrides }, cache, env);
}

function putOnPath(name, script) {
  const path = join(root, "bin", name);
  writeFileSync(path, `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  return path;
}

const outputOf = (program) => Bun.spawnSync([program]).stdout.toString().trim();
const logged = () => readFileSync(join(root, "log"), "utf8").trim();

describe("the order of sources", () => {
  test("a recent program on PATH comes first", async () => {
    putOnPath("micromamba", CONDA_INSTALLS);
    const onPath = putOnPath("widget", "echo Widget v1.11.0");
    expect(await getWidget()).toBe(onPath);
    expect(readdirSync(cache)).toEqual([]);
  });

  test.each([
    ["too old", "echo Widget v1.9.8", ">=1.11"],
    ["too new", "echo Widget v2.0.1", "1.19.x"],
    ["of an unknown version", "echo latest", ">=1.11"],
    ["broken", "echo v3.0.0; exit 1", ">=1.11"],
    ["never wanted from there", "echo v3.0.0", undefined],
  ])("a program on PATH is passed over when %s", async (_, script, accepts) => {
    putOnPath("widget", script);
    expect(outputOf(await getWidget({ accepts }))).toBe("downloaded");
  });

  test("the version probe sees none of the user's settings", async () => {
    putOnPath("widget", `echo "$CHECKPOINT_DISABLE/$TF_LOG/$VAULT_TOKEN" > ${root}/log; : > "$HOME/x"; echo 2.0.0`);
    await getWidget();
    expect(logged()).toBe("1//");
    expect(readdirSync(join(root, "home"))).toEqual([]);
  });

  test.each(["micromamba", "mamba", "conda"])("%s comes before a download", async (name) => {
    putOnPath(name, `echo "$@" > ${root}/log; ${CONDA_INSTALLS}`);
    expect(outputOf(await getWidget())).toBe("conda");
    expect(logged()).toMatch(/^create -y -p \S+ --override-channels -c conda-forge widget=2\.0\.0$/);
    expect(requests).toEqual([]);
  });

  test("conda reads the user's configuration but writes nothing beside it", async () => {
    writeFileSync(join(root, "home/.condarc"), "");
    putOnPath("conda", `echo "$CONDARC" > ${root}/log; : > "$HOME/x"; ${CONDA_INSTALLS}`);
    await getWidget();
    expect(logged()).toBe(join(root, "home/.condarc"));
    expect(readdirSync(join(root, "home"))).toEqual([".condarc"]);
  });

  test.each([
    ["fails part of the way", `${CONDA_INSTALLS}; exit 1`],
    ["installs no such program", "exit 0"],
  ])("a download follows when conda %s", async (_, script) => {
    putOnPath("conda", script);
    expect(outputOf(await getWidget())).toBe("downloaded");
  });

  test("a package from apt is unpacked, with lists of its own and no install", async () => {
    putOnPath("apt-get", `echo "$@" >> ${root}/log`);
    putOnPath("dpkg-deb", CONDA_INSTALLS.replaceAll("$4", "$3"));
    expect(await getWidget({ fromApt: true })).toContain(cache);
    expect(logged()).toMatch(/^-o Dir::State::Lists=\S+ -o Dir::Cache=\S+ update\n.* download widget$/);
    expect(requests).toEqual([]);
  });

  test("the error says what was tried", async () => {
    putOnPath("widget", "echo v1.2.3");
    putOnPath("conda", "echo no such package >&2; exit 1");
    sums = undefined;
    await expect(getWidget()).rejects.toThrow(
      /widget 2\.0\.0.*PATH: .*is 1\.2\.3.*conda-forge: .*no such package.*download: .*SUMS: HTTP 404/s,
    );
  });
});

describe("the cache", () => {
  test("an installed tool is not fetched again", async () => {
    const program = await getWidget();
    requests = [];
    expect(await getWidget()).toBe(program);
    expect(requests).toEqual([]);
  });

  test("an interrupted install is not taken for a finished one", async () => {
    mkdirSync(join(cache, "widget-2.0.0.0a1b2c3d/bin"), { recursive: true });
    writeFileSync(join(cache, "widget-2.0.0.0a1b2c3d/bin/widget"), "#!/bin/s");
    expect(outputOf(await getWidget())).toBe("downloaded");
  });

  test("a deleted install is replaced", async () => {
    rmSync(dirname(dirname(await getWidget())), { recursive: true });
    expect(outputOf(await getWidget())).toBe("downloaded");
  });

  test("concurrent installs agree on one copy", async () => {
    const programs = await Promise.all([getWidget(), getWidget(), getWidget()]);
    expect(new Set(programs).size).toBe(1);
    expect(existsSync(programs[0])).toBe(true);
    expect(readdirSync(cache)).toHaveLength(2);
  });
});

describe("a download", () => {
  test.each(["widget.zip", "widget-provider.zip", "widget.tar.gz", "widget_linux"])("%s runs", async (file) => {
    expect(outputOf(await getWidget({ file }))).toBe("downloaded");
  });

  test.each([
    ["a wrong sum", `${"0".repeat(64)}  widget.zip\n`, /not the published 0{64}/],
    ["a missing sum", `${"0".repeat(64)}  other-widget.zip\n`, /no sum for widget\.zip/],
  ])("with %s is refused and leaves nothing behind", async (_, listing, message) => {
    sums = listing;
    await expect(getWidget()).rejects.toThrow(message);
    expect(readdirSync(cache)).toEqual([]);
  });

  test("without the program is refused", async () => {
    await expect(getWidget({ file: "empty.zip" })).rejects.toThrow(/does not contain widget/);
    expect(readdirSync(cache)).toEqual([]);
  });
});
