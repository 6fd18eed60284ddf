import { printable } from "../../../core/failure.ts";
import { SETTINGS } from "../../flags.ts";
import { defineCommand } from "../command.ts";
import type { Screen } from "../screen.ts";
import { type Check, failedBy } from "./check.ts";
import { checkClis } from "./clis.ts";
import { checkHomeFiles } from "./home-files.ts";
import { checkLinks } from "./links.ts";
import { checkVault } from "./vault.ts";

export const doctor = defineCommand({
  meta: { description: "Check the whole set-up, and say how to mend it" },
  args: { json: { type: "boolean", description: "Print JSON." }, ...SETTINGS },
  async run({ flags, io, screen }) {
    screen.progress("Checking");
    const parts = {
      configuration: checkClis(io, screen),
      "other secrets": checkHomeFiles(io, screen),
      links: checkLinks(io, screen),
      Vault: checkVault(flags, io, screen),
    };
    // A part that cannot finish is one failed check, and the others are still shown.
    const results = Object.entries(parts).map(([name, part]) => part.catch((error) => [failedBy(name, error)]));
    const checks = (await Promise.all(results)).flat();
    const ok = checks.every(({ status }) => status !== "failure");
    if (flags.json) await screen.printJson({ ok, checks });
    else {
      const lines = screen.table(checks.map(({ check, status, detail }) => ({ status, cells: [check, detail] })));
      const indent = " ".repeat(Math.max(...checks.map(({ check }) => check.length)) + 4);
      await screen.print(
        ...checks.flatMap(({ cure }, row) => [
          lines[row] ?? "",
          ...(cure ? [indent + screen.style("bold", `→ ${printable(cure)}`)] : []),
        ]),
        "",
        summary(checks, screen),
      );
    }
    return ok ? 0 : 1;
  },
});

function summary(checks: Check[], screen: Screen): string {
  const count = (wanted: Check["status"]): number => checks.filter(({ status }) => status === wanted).length;
  const [failures, warnings] = [count("failure"), count("warning")];
  if (failures > 0) return screen.style("failure", `${failures} ${failures === 1 ? "check" : "checks"} failed.`);
  if (warnings > 0) return screen.style("warning", `No check failed, but ${warnings} gave a warning.`);
  return screen.style("ok", "Every check passed.");
}
