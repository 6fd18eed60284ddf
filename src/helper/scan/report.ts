import { printable } from "../../core/failure.ts";
import type { Screen } from "../commands/screen.ts";
import { withoutKeys } from "./ignore.ts";
import type { Finding, Result } from "./scan.ts";

const MAX_ATTRIBUTES = 8;

const count = (number: number, noun: string): string => `${number} ${noun}${number === 1 ? "" : "s"}`;

/** The report for people: by file, then by resource. */
export function report(result: Result, ignored: number, screen: Screen): string[] {
  const shown = (file: string): string => (file === "-" ? "stdin" : screen.path(file));
  const files = [...Map.groupBy(result.findings, ({ file }) => file)].flatMap(([file, findings]) => [
    screen.style("bold", shown(file)),
    ...fileLines(findings, screen),
    "",
  ]);
  const remarks = [
    ...result.encrypted.map((file) => ({ status: "ok" as const, text: `${shown(file)} is encrypted.` })),
    ...[...Map.groupBy(result.notes, ({ note }) => note)].map(([note, [first, ...others]]) => ({
      status: "info" as const,
      text: `${shown(first?.file ?? "")}${others.length > 0 ? ` and ${others.length} more` : ""}: ${note}`,
    })),
    ...result.unread.map(({ file, reason }) => ({
      status: "warning" as const,
      text: `${shown(file)} is unread. ${reason}`,
    })),
  ].flatMap(({ status, text }) => screen.table([{ status, cells: [text] }]));
  return [...files, ...remarks, ...(remarks.length > 0 ? [""] : []), summary(result, ignored, screen)];
}

/** Resources that have the same cures stand together, above them. */
function fileLines(findings: Finding[], screen: Screen): string[] {
  const resources = Map.groupBy(findings, ({ address }) => withoutKeys(address));
  const cureLines = (own: Finding[]): string =>
    [...new Set(own.map(({ cure }) => cure))].map((cure) => screen.style("bold", `  → ${cure}`)).join("\n");
  return [...Map.groupBy(resources, ([, own]) => cureLines(own))].flatMap(([cures, group]) => [
    ...group.flatMap(([resource, own]) => resourceLines(resource, own, screen)),
    cures,
  ]);
}

/** The instances of a resource share its lines. */
function resourceLines(resource: string, findings: Finding[], screen: Screen): string[] {
  const instances = new Set(findings.map(({ address }) => address));
  const title = instances.size === 1 ? findings[0]?.address : `${resource} (${instances.size} instances)`;
  const attributes = [...Map.groupBy(findings, ({ attribute }) => attribute)];
  const rows = attributes.slice(0, MAX_ATTRIBUTES).map(([attribute, [first]]) => ({
    cells: [attribute, first?.reason ?? ""],
  }));
  const more = attributes.length - rows.length;
  return [
    `  ${screen.style("failure", "✗")} ${printable(title ?? "")}`,
    ...screen.table(rows).map((line) => `      ${line}`),
    ...(more > 0 ? [`      and ${more} more, which --json lists`] : []),
  ];
}

function summary({ findings, unread, encrypted, read }: Result, ignored: number, screen: Screen): string {
  const files = new Set(findings.map(({ file }) => file)).size;
  const sentences = [
    findings.length > 0 &&
      `${count(findings.length, "finding")} in ${files} of ${count(Math.max(read, files), "file")}.`,
    findings.length === 0 && read > 0 && `No findings in ${count(read, "file")}.`,
    read + unread.length + encrypted.length === 0 && "Found no file to scan.",
    ignored > 0 && `${count(ignored, "finding")} ignored.`,
    encrypted.length > 0 && `${count(encrypted.length, "file")} encrypted.`,
    unread.length > 0 && `${count(unread.length, "file")} unread, so the scan is incomplete.`,
  ];
  return screen.style(findings.length + unread.length > 0 ? "failure" : "ok", sentences.filter(Boolean).join(" "));
}
