import { resolve } from "node:path";
import { clisInUse } from "../../cli-setup/active-helper.ts";
import type { Io } from "../../io.ts";
import { CURES } from "../../scan/cures.ts";
import { homeSources } from "../../scan/readers/home.ts";
import { type Finding, scan } from "../../scan/scan.ts";
import type { Screen } from "../screen.ts";
import { type Check, failed, passed, someOf, warned } from "./check.ts";

/** What `scan --home` finds. A password in the CLIs' own configuration fails, and one of another program warns. */
export async function checkHomeFiles(io: Io, screen: Screen): Promise<Check[]> {
  const { findings, unread } = await scan(homeSources(io));
  const readByClis = clisInUse(io).flatMap(({ configFiles }) => configFiles.map((file) => resolve(file)));
  // Tokens that outrank the helper, and the Vault token, have checks of their own.
  const checkedElsewhere = ({ file, cure }: Finding): boolean =>
    cure === CURES.vaultToken ||
    (readByClis.includes(file) && [CURES.credentialsFile, CURES.credentialsBlock].includes(cure));
  const groups = Map.groupBy(
    findings.filter((finding) => !checkedElsewhere(finding)),
    ({ file, cure }) => `${file}\0${cure}`,
  );
  const checks = [...groups.values()].map((group) => {
    const { file, cure } = group[0] as Finding;
    const detail = `${screen.path(file)} holds a secret for ${someOf(group.map(({ address }) => address))}.`;
    return (cure === CURES.oci ? failed : warned)("other secrets", detail, cure);
  });
  for (const { file, reason } of unread) {
    checks.push(warned("other secrets", `${screen.path(file)} could not be searched.`, reason));
  }
  return checks.length > 0 ? checks : [passed("other secrets", "None is in the files of the CLIs, git or Docker.")];
}
