import { firstSet, homeOf } from "../../core/environment.ts";
import { explain, Failure, failedWith } from "../../core/failure.ts";
import { revealAsJson } from "../../core/secret.ts";
import { parseJson } from "../../core/text.ts";
import { NAME } from "../flags.ts";
import type { Io } from "../io.ts";
import type { CredentialStore, Found } from "../store/credential-store.ts";
import type { Key } from "../store/key.ts";

const KEEP_MS = 60_000;
/** Five rejected logins within 15 minutes lock a role, so a long command may send no more than three. */
const KEEP_REJECTION_MS = 300_000;

interface Entry {
  digest: string;
  expiresAt: number;
  /** Set for a time-out or a rejected login, which later calls report without trying again. */
  message?: string;
}

/**
 * The CLIs hide a failing `get` and call it again and again. This remembers a failure for the rest of one CLI
 * command, which is one parent process. It is optional, so an error in reading or writing it is ignored.
 */
export class FailureRecord {
  /** The settings, and what the helper would present to Vault, as far as they are known. A change ends the record. */
  readonly #circumstances: unknown[] = [];
  #repeated = false;
  readonly #folder: string;
  readonly #file: string;

  constructor(private readonly io: Io) {
    const base = firstSet(io.env, "XDG_RUNTIME_DIR", "XDG_CACHE_HOME", "LOCALAPPDATA")?.value ?? `${homeOf(io)}/.cache`;
    this.#folder = `${base}/${NAME}`;
    this.#file = `${this.#folder}/${io.parentPid}.json`;
  }

  /** `store.get`, which fails at once if the same settings and credential already met a time-out or a rejection. */
  async get(store: CredentialStore, key: Key): Promise<Found | undefined> {
    if (!store.hosts.has(key.host)) return undefined;
    this.#circumstances.push(store.settings);
    const { session, settings } = await store.vault();
    // First without the credential, in case it was the token helper that timed out.
    await this.#throwIfKnown();
    this.#circumstances.push(await session.credential(), settings.route.tls.cert);
    await this.#throwIfKnown();
    return store.get(key);
  }

  async #throwIfKnown(): Promise<void> {
    const entry = await this.#read();
    if (!entry?.message) return;
    this.#repeated = true;
    const seconds = Math.ceil((entry.expiresAt - this.io.now()) / 1000);
    throw new Failure(
      `${entry.message} (This is the result of an earlier call.`,
      `With the same settings, it stands for ${seconds} s more.)`,
    );
  }

  /** Records a failure, and tells whether it is the first of this CLI command. */
  async add(error: unknown): Promise<boolean> {
    if (this.#repeated) return false;
    const first = !(await this.#read());
    const costly = failedWith(error, "timeout", "login-rejected");
    if (first || costly) {
      const expiresAt = this.io.now() + (failedWith(error, "login-rejected") ? KEEP_REJECTION_MS : KEEP_MS);
      await this.#write({
        digest: await this.#digest(),
        expiresAt,
        message: costly ? explain(error) : undefined,
      }).catch(() => {});
    }
    return first;
  }

  async #read(): Promise<Entry | undefined> {
    const file = Bun.file(this.#file);
    // The size is known at once, while a read would start a thread on every `get`.
    const entry = file.size > 0 ? (parseJson(await file.text().catch(() => "")) as Entry | undefined) : undefined;
    return entry && entry.expiresAt > this.io.now() && entry.digest === (await this.#digest()) ? entry : undefined;
  }

  async #write(entry: Entry): Promise<void> {
    const { mkdir, readdir, rm, stat, writeFile } = await import("node:fs/promises");
    await mkdir(this.#folder, { recursive: true, mode: 0o700 });
    await writeFile(this.#file, JSON.stringify(entry), { mode: 0o600 });
    for (const name of await readdir(this.#folder)) {
      const path = `${this.#folder}/${name}`;
      if (/^\d+\.json$/.test(name) && (await stat(path)).mtimeMs < this.io.now() - KEEP_REJECTION_MS) await rm(path);
    }
  }

  async #digest(): Promise<string> {
    const { createHash } = await import("node:crypto");
    const variables = Object.entries(this.io.env).filter(([name]) =>
      /^(VAULT_|BAO_|SSL_CERT_|TF_TOKEN_VAULT_PATH)|_PROXY$/i.test(name),
    );
    const { json } = revealAsJson([variables.sort(), this.#circumstances]);
    return createHash("sha256").update(json).digest("hex");
  }
}
