import { rmSync } from "node:fs";
import { cpus, totalmem } from "node:os";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { scratchFolder } from "../test/support/process.ts";
import { startVault } from "../test/support/vault.ts";
import { benchCommands, benchGet, benchGitAndOci, benchLogins, benchSharedFolders, benchVerbs } from "./helper.ts";
import { faraway, heading } from "./measure.ts";
import { benchAgainstOfficial, benchScale } from "./providers.ts";
import { benchScan } from "./scan.ts";
import { benchVendors } from "./vendors.ts";

const PARTS = ["get", "helper", "providers", "vendors", "far", "growth", "scan"];
const { values } = parseArgs({
  options: {
    peer: { type: "string", multiple: true, default: [] },
    only: { type: "string", multiple: true, default: PARTS },
  },
});
if (!values.only.every((part) => PARTS.includes(part))) throw new Error(`--only takes ${PARTS.join(", ")}.`);
const peers = values.peer.map((path) => resolve(process.env.INIT_CWD ?? ".", path));

const scratch = scratchFolder();
process.env.TMPDIR = scratch;
process.on("exit", () => rmSync(scratch, { recursive: true, force: true })).on("SIGINT", () => process.exit(130));
const vault = await startVault();
console.log(
  `${cpus().length} × ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, ${process.platform}. Medians; memory is the peak.`,
);

const parts = {
  async get() {
    heading("`get`, on loopback");
    await benchGet(vault, vault.env, peers, 61);
  },
  async helper() {
    heading("The rest of the helper, on loopback");
    await benchGitAndOci(vault, vault.env, 61);
    await benchVerbs(vault, vault.env, 15);
    await benchLogins(vault, vault.env, 15);
    await benchCommands(vault, vault.env, 15);
  },
  async providers() {
    heading("AppRole secret ids with OpenTofu, on loopback");
    await benchAgainstOfficial(vault, vault.env, 11, { footprint: true });
  },
  vendors: () => benchVendors(vault),
  async far() {
    heading("With Vault 40 ms away");
    const env = { ...vault.env, VAULT_ADDR: await faraway(vault.url, 40) };
    await benchGet(vault, env, peers, 11);
    await benchSharedFolders(vault, env, 11);
    await benchVerbs(vault, env, 5);
    await benchLogins(vault, env, 5);
    await benchCommands(vault, env, 5);
    await benchAgainstOfficial(vault, env, 3, { footprint: false });
  },
  scan: benchScan,
  growth: () => benchScale(vault, vault.env),
};
for (const part of values.only) await parts[part]();
process.exit();
