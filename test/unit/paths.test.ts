import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Failure } from "../../src/core/failure.ts";
import { segment } from "../../src/core/text.ts";
import { placesOf } from "../../src/helper/cli-setup/places.ts";
import { normalHost } from "../../src/helper/store/hosts.ts";
import { cleanPath } from "../../src/vault/kv-path.ts";

const awkward = fc.string({
  unit: fc.constantFrom(
    "a",
    "b.",
    ".",
    "..",
    "/",
    "\\",
    "%2e",
    "%2F",
    "?",
    "#",
    ":",
    "443",
    "@",
    " ",
    "\n",
    "ü",
    "。",
    "／",
    "-",
  ),
});

test("no host leaves its folder", async () => {
  const hosts = (await fc.sample(fc.oneof(awkward, fc.domain()), { numRuns: 3000 })).flatMap(
    (text) => normalHost(text) ?? [],
  );
  expect(hosts.length).toBeGreaterThan(1000);
  for (const host of hosts) {
    expect(new URL(`http://vault/folder/${host}`).pathname.split("/")).toEqual(["", "folder", host]);
    expect(normalHost(host)).toBe(host);
  }
});

test("a path is refused, or reaches Vault as the same segments", async () => {
  const property = fc.property(awkward, (text) => {
    let segments;
    try {
      segments = cleanPath(text).split("/");
    } catch (error) {
      return error instanceof Failure;
    }
    const url = new URL(`http://vault/v1/${segments.map(segment).join("/")}`);
    expect(url.pathname.split("/").slice(2).map(decodeURIComponent)).toEqual(segments);
  });
  await fc.assert(property, { numRuns: 3000 });
});

test("on Windows the CLIs' folder is under APPDATA, wherever HOME is", () => {
  const env = { HOME: "D:\\home", USERPROFILE: "C:\\Users\\Ann Lee", APPDATA: "C:\\Users\\Ann Lee\\AppData\\Roaming" };
  expect(placesOf("Terraform", { env, platform: "win32" })).toMatchObject({
    configFolder: "C:\\Users\\Ann Lee\\AppData\\Roaming\\terraform.d",
    pluginFolders: ["C:\\Users\\Ann Lee\\AppData\\Roaming\\terraform.d\\plugins"],
  });
});
