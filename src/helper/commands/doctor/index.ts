import { printable } from "../../../core/failure.ts";
import { SETTINGS } from "../../flags.ts";
import { defineCommand } from "../command.ts";
import { checkClis } from "./clis.ts";
import { checkVault } from "./vault.ts";

export const doctor = defineCommand({
  meta: { description: "Check the whole set-up, and say how to mend it" },
  args: { json: { type: "boolean", description: "Print JSON." }, ...SETTINGS },
  async run({ flags, io, screen }) {
    screen.progress("Checking");
    const checks = [...(await checkClis(io, screen)), ...(await checkVault(flags, io, screen))];
    const failures = checks.filter(({ status }) => status === "failure").length;
    if (flags.json) await screen.printJson({ ok: failures === 0, checks });
    else {
      const lines = screen.table(checks.map(({ check, status, detail }) => ({ status, cells: [check, detail] })));
      const indent = " ".repeat(Math.max(...checks.map(({ check }) => check.length)) + 4);
      await screen.print(
        ...checks.flatMap(({ cure }, row) => [
          lines[row] ?? "",
          ...(cure ? [indent + screen.style("bold", `→ ${printable(cure)}`)] : []),
        ]),
        "",
        failures === 0
          ? screen.style("ok", "Every check passed.")
          : screen.style("failure", `${failures} ${failures === 1 ? "check" : "checks"} failed.`),
      );
    }
    return failures === 0 ? 0 : 1;
  },
});
