import { cleanPath } from "../../../../vault/kv-path.ts";
import type { Context } from "../../context.ts";
import { findPlace, Refusal } from "./place.ts";

const withoutData = (path: string): string =>
  cleanPath(path)
    .split("/")
    .filter((name) => name !== "data")
    .join("/");

/** Only Vault can tell whether a `data` is the API's prefix or a folder, so it is asked when nothing else differs. */
export async function sameKvPath(a: string, b: string, context: Context): Promise<boolean> {
  if (cleanPath(a) === cleanPath(b)) return true;
  if (withoutData(a) !== withoutData(b)) return false;
  const [first, second] = await Promise.all([findPlace(context, a), findPlace(context, b)]);
  return String(first.path) === String(second.path);
}

interface Use {
  path: string;
  /** False for the second plan of a replacement, whose resource is counted already. */
  counts: boolean;
  writes: boolean;
}

/** The paths that the resources of one process have planned. The CLI plans a resource again before it creates it. */
export class PlannedPaths {
  readonly #uses = new Map<string, Use[]>();

  /** Refuses a path that two resources use, if either is about to write to it. */
  async add(use: Use, context: Context): Promise<void> {
    const alike = this.#uses.get(withoutData(use.path)) ?? [];
    this.#uses.set(withoutData(use.path), [...alike, use]);
    const same = [use];
    for (const other of alike) if (await sameKvPath(use.path, other.path, context)) same.push(other);
    if (same.filter(({ counts }) => counts).length < 2 || !same.some(({ writes }) => writes)) return;
    throw new Refusal(
      `Two resources use ${use.path}. A write replaces the whole secret, so one token would be lost, whatever their fields.`,
      "Give each its own path.",
    );
  }
}
