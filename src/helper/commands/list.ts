import { mapInParallel } from "../../core/parallel.ts";
import { timestamp } from "../../core/time.ts";
import { readMetadata } from "../../vault/kv.ts";
import { withInstalledSettings } from "../cli-setup/configuration.ts";
import { SETTINGS } from "../flags.ts";
import { HostFilter } from "../hosts.ts";
import { folderPath, listHosts, verifiedFolder, withVault } from "../store.ts";
import { defineCommand } from "./command.ts";

export const list = defineCommand({
  meta: { description: "List the stored hosts, with version and time but no value" },
  args: { json: { type: "boolean", description: "Print JSON." }, ...SETTINGS },
  async run({ flags: typed, io, screen }) {
    const flags = await withInstalledSettings(typed, io);
    const path = folderPath(flags, io);
    const filter = new HostFilter(flags.hosts);
    screen.progress("Asking Vault");
    const stored = await withVault(flags, io, async (vault) => {
      const folder = await verifiedFolder(vault, path);
      const hosts = await listHosts(vault, folder, filter);
      const describe = async (host: string) => {
        const { current, versions } = await readMetadata(vault, folder.child(host));
        const latest = versions.get(current);
        if (!latest?.live) return [];
        return [
          {
            host,
            version: current,
            stored_at: timestamp(Date.parse(latest.writtenAt)),
            by_provider: latest.byProvider,
          },
        ];
      };
      return (await mapInParallel(hosts, screen.counting("Reading", hosts.length, describe))).flat();
    });

    if (typed.json) await screen.printJson(stored);
    else if (stored.length === 0) {
      await screen.print(`No host is stored under ${path}. Store one with \`tofu login HOST\`.`);
    } else {
      const rows = stored.map((entry) => [
        entry.host,
        String(entry.version),
        entry.stored_at,
        entry.by_provider ? "by a provider" : "",
      ]);
      const [heading = "", ...lines] = screen.table(
        [["HOST", "VERSION", "STORED", ""], ...rows].map((cells) => ({ cells })),
      );
      await screen.print(screen.style("bold", heading), ...lines);
    }
    return 0;
  },
});
