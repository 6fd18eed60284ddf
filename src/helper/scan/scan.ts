import { resolve } from "node:path";
import { asFailure, errorCode, Failure } from "../../core/failure.ts";
import { Finder, type Hit } from "./find.ts";
import { Inventory, type Path, type Place } from "./inventory.ts";
import type { Source } from "./item.ts";
import { Redactor } from "./redactor.ts";

export interface Finding {
  file: string;
  address: string;
  attribute: string;
  reason: string;
  cure: string;
}

/** No text in here holds any part of a value. */
export interface Result {
  findings: Finding[];
  unread: { file: string; reason: string }[];
  encrypted: string[];
  notes: { file: string; note: string }[];
  /** The number of files that were read, without the encrypted ones. */
  read: number;
}

const ITEMS_PER_PAUSE = 2000;

/** Scans all the files together, so that a secret that one of them marks is found in the others too. */
export async function scan(sources: Iterable<Source>, progress: (text: string) => void = () => {}): Promise<Result> {
  const result: Result = { findings: [], unread: [], encrypted: [], notes: [], read: 0 };
  const inventory = new Inventory();
  const fileCures = new Map<string, (own: string) => string>();
  // Progress never names a file, since the secrets in a name are not known yet.
  const pause = (text: string): Promise<void> => {
    progress(text);
    return new Promise(setImmediate);
  };

  const seen = new Set<string>();
  for (const { file, read } of sources) {
    if (seen.has(resolve(file))) continue;
    const step = `Reading file ${seen.size + 1}`;
    await pause(step);
    try {
      const content = await read();
      if (!content) continue;
      inventory.beginFile(file);
      const { cure, firstStep } = content;
      fileCures.set(file, (own) => cure ?? (firstStep ? `${firstStep} ${own}` : own));
      for (const [index, item] of content.items.entries()) {
        inventory.add(item);
        if ((index + 1) % ITEMS_PER_PAUSE === 0) await pause(`${step}: ${percent(index / content.items.length)}`);
      }
      if (content.note) result.notes.push({ file, note: content.note });
      if (content.encrypted) result.encrypted.push(file);
      else result.read++;
    } catch (error) {
      inventory.beginFile(file);
      result.unread.push({ file, reason: whyUnread(error) });
    }
    // A file that the search of a folder passed over is still read if a later PATH names it.
    seen.add(resolve(file));
  }

  const finder = new Finder(inventory);
  for (const done of finder.run()) await pause(`Searching: ${percent(done)}`);
  await pause("Writing the report");

  const redactor = new Redactor(finder);
  const origin = ({ file }: Hit, place: Place | undefined): string => {
    if (!place) return "a token in a name";
    const attribute = place.item.reportAs?.attribute ?? redactor.attribute(place.path);
    return `${redactor.address(place.item.address)}.${attribute}${place.file === file ? "" : ` in ${redactor.text(place.file)}`}`;
  };
  return {
    findings: distinct(finder.hits, [...fileCures.keys()]).map((hit) => ({
      file: redactor.text(hit.file),
      address: redactor.address(hit.item.address),
      attribute: redactor.attribute(hit.path),
      reason: "copyOf" in hit ? `${hit.reason} ${origin(hit, hit.copyOf)}` : hit.reason,
      cure: fileCures.get(hit.file)?.(hit.cure) ?? hit.cure,
    })),
    unread: result.unread.map(({ file, reason }) => ({ file: redactor.text(file), reason: redactor.text(reason) })),
    encrypted: result.encrypted.map((file) => redactor.text(file)),
    notes: result.notes.map(({ file, note }) => ({ file: redactor.text(file), note })),
    read: result.read,
  };
}

const percent = (fraction: number): string => `${Math.floor(fraction * 100)}%`;

function whyUnread(error: unknown): string {
  const code = errorCode(error);
  if (error instanceof Failure || !/^E[A-Z]+$/.test(code)) return asFailure(error).message;
  return code === "ENOENT"
    ? "It does not exist. Check the path."
    : `It cannot be opened (${code}). Check that you may read it.`;
}

/** One hit for each attribute, by file and address. A plan holds most values several times, not always marked alike. */
function distinct(hits: Hit[], files: string[]): Hit[] {
  const byFile = Map.groupBy(hits, ({ file }) => file);
  return files.flatMap((file) => {
    const byAddress = Map.groupBy(byFile.get(file) ?? [], ({ item }) => item.address);
    return [...byAddress.keys()].sort().flatMap((address) => outermost(byAddress.get(address) ?? []));
  });
}

function outermost(hits: Hit[]): Hit[] {
  const sorted = hits.map((hit) => ({ hit, path: sortKey(hit.path) })).sort((a, b) => compare(a.path, b.path));
  const kept: Hit[] = [];
  let previous: string | undefined;
  let outer: string | undefined;
  for (const { hit, path } of sorted) {
    if (path === previous || (outer !== undefined && path.startsWith(outer))) continue;
    kept.push(hit);
    previous = path;
    // A secret in a map's key is reported at the map, and says nothing of its values.
    if (!("copyOf" in hit)) outer = path;
  }
  return kept;
}

const sortKey = (path: Path | undefined): string => (path ? `${sortKey(path.parent)}${path.key}\0` : "");

const compare = (a: string, b: string): number => Number(a > b) - Number(a < b);
