import { type Need, readCapabilities } from "../../../vault/capabilities.ts";
import type { Vault } from "../../../vault/client.ts";
import type { KvPath } from "../../../vault/kv-path.ts";
import { NAME } from "../../flags.ts";
import type { CredentialStore } from "../../store/credential-store.ts";
import type { Folder } from "../../store/folder.ts";
import { type Check, failed, failedBy, noted, passed, unlessDenied } from "./check.ts";

/** Whether the policy allows each verb. Reading is tried, and writing is only asked about. */
export async function checkAccess(store: CredentialStore): Promise<Check[]> {
  const host = store.hosts.names?.[0] ?? "app.terraform.io";
  const [own, ...shared] = await store.folders();
  const [reads, writes] = await Promise.all([
    Promise.all([checkRead("get", own, host), ...shared.map((folder) => checkRead("shared folder", folder, host))]),
    checkWrites(await store.vault(), (await own.locate()).child(host)),
  ]);
  return [...reads, ...writes];
}

async function checkRead(name: string, folder: Folder, host: string): Promise<Check> {
  try {
    const path = await folder.locate();
    await folder.read(host);
    return passed(name, `The policy allows reading ${path}.`);
  } catch (error) {
    return failedBy(name, error);
  }
}

async function checkWrites(vault: Vault, secret: KvPath): Promise<Check[]> {
  const [data, metadata] = [secret.api("data"), secret.api("metadata")];
  const lacking = await unlessDenied(readCapabilities(vault, [data, metadata]));
  if (!lacking) return [noted("store, forget", "The token may not ask what its policy allows.")];
  const needs: Record<string, Need[]> = {
    store: [
      ["create", data],
      ["update", data],
    ],
    forget: [["delete", metadata]],
  };
  const readOnly = Object.values(needs).every((needed) => needed.every((need) => lacking([need])));
  if (readOnly)
    return [noted("store, forget", "The policy is read-only, which is enough for all but login and logout.")];
  return Object.entries(needs).map(([verb, needed]) => {
    const missing = lacking(needed);
    if (!missing) return passed(verb, "The policy allows it.");
    return failed(verb, `The policy lacks ${missing}.`, `Ask for the policy that \`${NAME} policy\` prints.`);
  });
}
