import type { Environment } from "../../core/environment.ts";
import type { Values } from "../framework/values.ts";
import { readDataFile, removeDataFile, writeDataFile } from "./data-folder.ts";
import { type KvRecord, recordIn } from "./sinks/kv/place.ts";

const noteName = (writtenAt: string): string => `replacing-${writtenAt.replace(/\D/g, "")}`;

/**
 * The tokens in whatever state the CLI has shown to this process, and those that the process has made. A KV version is
 * named by Vault's time for it, which is in nanoseconds.
 *
 * Under create_before_destroy, apply creates with no sign of the old token, which would then look like a stray. So the
 * plan that saw it in state leaves a note, an empty file, for the apply.
 */
export class HeldTokens {
  readonly #serials = new Set<unknown>();
  readonly #writeTimes = new Set<unknown>();
  readonly #records = new Map<string, KvRecord>();

  constructor(private readonly environment: Environment) {}

  add(state: Values): void {
    this.#serials.add(state.serial);
    this.#writeTimes.add(state.vault_kv_written_at);
    const record = recordIn(state);
    if (record) this.#records.set(record.path, record);
  }

  recordAt(path: string): KvRecord | undefined {
    return this.#records.get(path);
  }

  hasSerial(serial: number): boolean {
    return this.#serials.has(serial);
  }

  hasVersion(writtenAt: string): boolean {
    return this.#writeTimes.has(writtenAt);
  }

  noteReplacement(writtenAt: string): Promise<void> {
    return writeDataFile(this.environment, noteName(writtenAt), "");
  }

  /** Whether a plan has noted this version. If so, it counts as held from now on. */
  async recallReplacement(writtenAt: string): Promise<boolean> {
    const noted = (await readDataFile(this.environment, noteName(writtenAt))) !== undefined;
    if (noted) this.#writeTimes.add(writtenAt);
    return noted;
  }

  forgetReplacement(writtenAt: string): Promise<void> {
    return removeDataFile(this.environment, noteName(writtenAt));
  }
}
