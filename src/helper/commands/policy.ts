import { Failure } from "../../core/failure.ts";
import { hclString } from "../../core/hcl.ts";
import { asSpelled, type KvPath, locate } from "../../vault/kv-path.ts";
import { withInstalledSettings } from "../cli-setup/configuration.ts";
import { SETTINGS } from "../flags.ts";
import { folderPath, withVault } from "../store.ts";
import { defineCommand } from "./command.ts";

type Grant = [path: string, capabilities: string[]];

/** `+` is one segment, so nothing in a subfolder is granted. */
const POLICIES: Record<string, (folder: KvPath, secret: KvPath) => Grant[]> = {
  "read-only": (folder, secret) => [
    [secret.api("data"), ["read"]],
    [secret.api("metadata"), ["read"]],
    [`${folder.api("metadata")}/`, ["list"]],
  ],
  "read-write": (folder, secret) => [
    [secret.api("data"), ["create", "read", "update"]],
    [secret.api("metadata"), ["read", "delete"]],
    [`${folder.api("metadata")}/`, ["list"]],
  ],
  // The metadata is written first, so to Vault the first write of the data is already an update.
  sink: (_, secret) => [
    [secret.api("data"), ["update"]],
    [secret.api("metadata"), ["create", "read", "update"]],
    [secret.api("destroy"), ["update"]],
  ],
};

export const policy = defineCommand({
  meta: { description: "Print the least Vault policy for the folder" },
  args: {
    for: { valueHint: "USE", description: "read-write (default), read-only, or sink for a provider's vault_kv." },
    ...SETTINGS,
  },
  async run({ flags: typed, io, screen }) {
    const use = typed.for ?? "read-write";
    const grants = Object.hasOwn(POLICIES, use) ? POLICIES[use] : undefined;
    if (!grants) throw new Failure(`--for takes one of ${Object.keys(POLICIES).join(", ")}.`);
    const flags = await withInstalledSettings(typed, io);
    const path = folderPath(flags, io);
    if (/[*+]/.test(path)) {
      throw new Failure(
        `${path} holds * or +, which a policy would take for a wildcard.`,
        "Choose a folder without them.",
      );
    }
    screen.progress("Asking Vault for the mount");
    // Only after a single name is data/ sure to mark the end of the mount.
    const spelled = asSpelled(path);
    const folder =
      spelled && !spelled.mount.includes("/") ? spelled : await withVault(flags, io, (vault) => locate(vault, path));
    const stanzas = grants(folder, folder.child("+")).map(
      ([where, capabilities]) =>
        `\npath ${hclString(where)} {\n  capabilities = [${capabilities.map(hclString).join(", ")}]\n}`,
    );
    await screen.print(
      `# ${use} access to the secrets in ${folder}. Vault's default policy covers the rest.`,
      ...stanzas,
    );
    return 0;
  },
});
