import { timestamp } from "../../core/time.ts";
import { withInstalledSettings } from "../cli-setup/installed-settings.ts";
import { NAME, SETTINGS } from "../flags.ts";
import { CredentialStore, type Listed } from "../store/credential-store.ts";
import { secretName } from "../store/key.ts";
import { defineCommand } from "./command.ts";
import type { Screen } from "./screen.ts";

export const list = defineCommand({
  meta: { description: "List the stored hosts, with version and time but no value" },
  args: { json: { type: "boolean", description: "Print JSON." }, ...SETTINGS },
  async run({ flags, io, screen }) {
    const settings = await withInstalledSettings(flags, io);
    await using store = new CredentialStore(settings, io, { onProgress: screen.counter("Reading") });
    screen.progress("Asking Vault");
    const { secrets, subfolders } = await store.list();
    const [own, ...shared] = store.paths;
    if (flags.json) await screen.printJson(secrets.map(toJson));
    else if (secrets.length > 0) await screen.print(...table(secrets, shared.length > 0, screen));
    else if (subfolders.length > 0) {
      await screen.print(
        `${own} is a folder of folders:`,
        ...screen.table(subfolders.map((name) => ({ cells: [`  ${name}`] }))),
        `To see into one, run \`${NAME} list --vault-path=${own}/NAME\`.`,
      );
    } else {
      const host = settings.hosts ? "host of --hosts" : "host";
      await screen.print(`No ${host} is stored under ${store.paths.join(" or ")}. Store one with \`tofu login HOST\`.`);
    }
    return 0;
  },
});

const storedAt = ({ writtenAt }: Listed): string => timestamp(Date.parse(writtenAt));

function toJson(secret: Listed): object {
  const { host, protocol, folder, outranked, version, byProvider } = secret;
  return { host, protocol, folder, outranked, version, stored_at: storedAt(secret), by_provider: byProvider };
}

function table(secrets: Listed[], withFolder: boolean, screen: Screen): string[] {
  const folderCell = (text: string): string[] => (withFolder ? [text] : []);
  const rows = secrets
    .toSorted((a, b) => Number(a.host > b.host) - Number(a.host < b.host))
    .map((secret) => {
      const notes = [secret.byProvider && "by a provider", secret.outranked && "outranked"].filter(Boolean);
      return [
        secretName(secret),
        ...folderCell(secret.folder),
        String(secret.version),
        storedAt(secret),
        notes.join(", "),
      ];
    });
  const headings = ["HOST", ...folderCell("FOLDER"), "VERSION", "STORED", ""];
  const [heading = "", ...lines] = screen.table([headings, ...rows].map((cells) => ({ cells })));
  return [screen.style("bold", heading), ...lines];
}
