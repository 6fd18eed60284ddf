import { Failure } from "../../core/failure.ts";
import { hclString } from "../../core/hcl.ts";
import { asSpelled, type KvPath, locate } from "../../vault/kv-path.ts";
import { withInstalledSettings } from "../cli-setup/installed-settings.ts";
import { SETTINGS } from "../flags.ts";
import { CredentialStore } from "../store/credential-store.ts";
import { defineCommand } from "./command.ts";

type Grants = (folder: KvPath, secret: KvPath) => [path: string, capabilities: string[]][];

const readOnly: Grants = (folder, secret) => [
  [secret.api("data"), ["read"]],
  [secret.api("metadata"), ["read"]],
  [`${folder.api("metadata")}/`, ["list"]],
];

const POLICIES: Record<string, Grants> = {
  "read-only": readOnly,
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
  meta: { description: "Print the least Vault policy for the folders" },
  args: {
    for: { valueHint: "USE", description: "read-write (default), read-only, or sink for a provider's vault_kv." },
    ...SETTINGS,
  },
  async run({ flags, io, screen }) {
    const use = flags.for ?? "read-write";
    const grants = Object.hasOwn(POLICIES, use) ? POLICIES[use] : undefined;
    if (!grants) throw new Failure(`--for takes one of ${Object.keys(POLICIES).join(", ")}.`);
    await using store = new CredentialStore(await withInstalledSettings(flags, io), io);
    screen.progress("Asking Vault for the mount");
    const [ownPath, ...sharedPaths] = store.paths;
    const own = await folderAt(ownPath, store);
    // A provider writes to one folder, and reads none.
    const shared = use === "sink" ? [] : await Promise.all(sharedPaths.map((path) => folderAt(path, store)));
    await screen.print(
      `# ${use} access to the secrets in ${own}. Vault's default policy covers the rest.`,
      ...stanzas(grants, own),
      ...shared.flatMap((folder) => [`\n# read-only access to the shared ${folder}.`, ...stanzas(readOnly, folder)]),
    );
    return 0;
  },
});

/** The folder with any template left in it, for Vault to fill in. */
async function folderAt(path: string, store: CredentialStore): Promise<KvPath> {
  if (/[*+]/.test(path)) {
    throw new Failure(
      `${path} holds * or +, which a policy would take for a wildcard.`,
      "Choose a folder without them.",
    );
  }
  // After a single name, data/ can only mark the end of the mount, so Vault need not be asked.
  const spelled = asSpelled(path);
  return spelled && !spelled.mount.includes("/") ? spelled : locate(await store.vault(), path);
}

/** `+` is one segment, so nothing in a subfolder is granted. */
function stanzas(grants: Grants, folder: KvPath): string[] {
  return grants(folder, folder.child("+")).map(
    ([path, capabilities]) =>
      `\npath ${hclString(path)} {\n  capabilities = [${capabilities.map(hclString).join(", ")}]\n}`,
  );
}
