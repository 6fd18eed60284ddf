import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

const modules = join(import.meta.dirname, "../node_modules");
// Some Apache-licensed packages ship without the licence's text. This one has it unchanged.
const APACHE_TEXT = join(modules, "@grpc/grpc-js/LICENSE");
const BUN_NOTICE = join(modules, "bun-types/docs/project/license.mdx");

const read = (path: string): string => readFileSync(path, "utf8").replaceAll("\r\n", "\n").trim();
const section = (title: string, text: string): string => `==== ${title} ====\n\n${text}\n`;

/** The licences of Bun and of each package that left code in these builds. */
export function thirdPartyLicences(builds: Bun.BuildOutput[]): string {
  const packages = Map.groupBy(builds.flatMap(bundledFiles).sort(), packageFolder);
  const sections = [...packages].flatMap(([folder, files]) => (folder ? [packageSection(folder, files)] : []));
  // The padding of its tables is most of the file.
  const bun = read(BUN_NOTICE)
    .replace(/^---\n.*?\n---\s+/s, "")
    .replace(/([ -])\1{3,}/g, "$1");
  return [
    ...sections,
    section(`Bun ${Bun.version}: MIT, with the parts below`, bun),
    section("The Apache License, for all that name it above", read(APACHE_TEXT)),
  ].join("\n");
}

function bundledFiles({ metafile }: Bun.BuildOutput): string[] {
  if (!metafile) throw new Error("The build gave no metafile, so its licences are unknown.");
  const inputs = Object.values(metafile.outputs).flatMap((output) => Object.entries(output.inputs));
  return inputs.filter(([, { bytesInOutput }]) => bytesInOutput > 0).map(([path]) => path.replaceAll("\\", "/"));
}

function packageFolder(file: string): string | undefined {
  return /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0];
}

function packageSection(folder: string, bundled: string[]): string {
  const { name, version, license, licenses } = JSON.parse(read(join(folder, "package.json")));
  const shipped = readdirSync(folder).filter((file) => /^(licen[cs]e|copying|notice)/i.test(file));
  const texts = shipped.length > 0 ? shipped.sort().map((file) => read(join(folder, file))) : copyrightHeaders(bundled);
  if (texts.length === 0) throw new Error(`${name} is bundled, but has no licence file and no copyright header.`);
  const kinds = [license ?? licenses].flat().map((kind) => kind?.type ?? kind);
  return section(`${name} ${version}: ${kinds.join(", ")}`, texts.join("\n\n"));
}

function copyrightHeaders(files: string[]): string[] {
  const headers = files.map((file) => /^\/\/ Copyright.*\n(\/\/.*\n)*/m.exec(read(file))?.[0] ?? "");
  return [...new Set(headers)].filter(Boolean).map((header) => header.replace(/^\/\/ ?/gm, "").trim());
}
