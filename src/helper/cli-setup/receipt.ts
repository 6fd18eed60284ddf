import { lstatSync, readlinkSync } from "node:fs";
import { basename, join } from "node:path";
import * as v from "valibot";
import { Failure } from "../../core/failure.ts";
import { readIfPresent } from "../../core/files.ts";
import { parseJson } from "../../core/text.ts";
import { DOCKER_NAME, GIT_NAME, NAME } from "../flags.ts";
import { writeAtomically } from "./write-atomically.ts";

const shape = v.object({ files: v.array(v.string()), folders: v.array(v.string()) });

/** What `install` created, so that it replaces and `uninstall` removes nothing else. */
export type Receipt = v.InferOutput<typeof shape>;

export function receiptPath(configFolder: string): string {
  return join(configFolder, `${NAME}.installed.json`);
}

export async function readReceipt(configFolder: string): Promise<Receipt | undefined> {
  const path = receiptPath(configFolder);
  const text = await readIfPresent(path, "list of installed files");
  if (text === undefined) return undefined;
  const result = v.safeParse(shape, parseJson(text));
  if (result.success) return { ...result.output, files: result.output.files.filter((file) => !isReplacedLink(file)) };
  throw new Failure(`${path} is damaged.`, `Remove it and the files that it names, then run \`${NAME} install\`.`);
}

/** A link lies in a folder of the user's, where another program may since have taken its name. */
function isReplacedLink(path: string): boolean {
  const found = [GIT_NAME, DOCKER_NAME].includes(basename(path)) && lstatSync(path, { throwIfNoEntry: false });
  return found ? !found.isSymbolicLink() || basename(readlinkSync(path)) !== NAME : false;
}

export function writeReceipt(configFolder: string, receipt: Receipt): Promise<void> {
  return writeAtomically(receiptPath(configFolder), `${JSON.stringify(receipt, null, 2)}\n`, 0o644);
}
