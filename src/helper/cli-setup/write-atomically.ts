import { randomUUID } from "node:crypto";
import { open, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { errorCode, Failure } from "../../core/failure.ts";

/** A reader sees the old file or the new one, even after a crash. */
export async function writeAtomically(path: string, content: string | Uint8Array, mode: number): Promise<void> {
  // A name that no CLI takes for a plugin or a configuration file.
  const draft = join(dirname(path), `.${randomUUID()}.tmp`);
  try {
    const file = await open(draft, "wx", mode);
    try {
      await file.writeFile(content);
      await file.sync();
    } finally {
      await file.close();
    }
    await rename(draft, path);
  } catch (error) {
    await rm(draft, { force: true }).catch(() => {});
    throw new Failure(`Cannot write ${path}: ${errorCode(error)}.`, "Check the folder's permissions and free space.");
  }
}
