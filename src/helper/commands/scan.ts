import { ignoredBy } from "../scan/ignore.ts";
import type { Source } from "../scan/item.ts";
import { sourcesAt } from "../scan/readers/files.ts";
import { homeSources } from "../scan/readers/home.ts";
import { report } from "../scan/report.ts";
import { scan as scanSources } from "../scan/scan.ts";
import { defineCommand } from "./command.ts";

export const scan = defineCommand({
  meta: { description: "Find plain-text secrets in state, plans and credentials files" },
  args: {
    path: {
      type: "positional",
      required: false,
      description: "Files, folders, or - for stdin. By default, this folder.",
    },
    home: { type: "boolean", description: "Scan your own credentials files: the CLIs', git's, Docker's and Vault's." },
    ignore: {
      type: "string",
      valueHint: "PATTERNS",
      description: "Addresses or attributes to hide, with commas between. * is any text.",
    },
    json: { type: "boolean", description: "Print JSON." },
  },
  async run({ flags, positionals, io, screen }) {
    const isIgnored = flags.ignore === undefined ? undefined : ignoredBy(flags.ignore);
    const paths = positionals.length > 0 || flags.home ? positionals : ["."];
    function* sources(): Generator<Source> {
      if (flags.home) yield* homeSources(io);
      for (const [index, path] of paths.entries()) yield* sourcesAt(path, index + 1, io);
    }
    const result = await scanSources(sources(), (text) => screen.progress(text));
    const { unread, encrypted } = result;
    const findings = result.findings.filter(({ address, attribute }) => !isIgnored?.(address, attribute));
    const ignored = result.findings.length - findings.length;

    if (flags.json) {
      await screen.printJson({
        findings,
        unread,
        ...(encrypted.length > 0 && { encrypted }),
        ...(isIgnored && { ignored }),
      });
    } else await screen.print(report({ ...result, findings }, ignored, screen).join("\n"));
    if (unread.length > 0) return 1;
    return findings.length > 0 ? 2 : 0;
  },
});
