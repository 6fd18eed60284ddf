import { explain, Failure } from "../core/failure.ts";
import { readUpTo } from "../core/files.ts";
import type { JsonObject } from "../vault/kv.ts";
import { MAX_CREDENTIALS_BYTES, parseCredentials } from "./credentials.ts";
import { FailureRecord } from "./failure-record.ts";
import { NAME, type Settings } from "./flags.ts";
import { HostFilter, parseHost } from "./hosts.ts";
import type { Io } from "./io.ts";
import { folderPath, forgetCredentials, getCredentials, storeCredentials, verifiedFolder, withVault } from "./store.ts";

/** One call of the credentials helper protocol. */
export class Call {
  #input: Promise<Uint8Array | undefined> | undefined;
  #record: FailureRecord | undefined;

  constructor(private readonly io: Io) {}

  async get(flags: Settings, name: string): Promise<void> {
    const record = new FailureRecord(flags, this.io);
    this.#record = record;
    const host = parseHost(name);
    const path = folderPath(flags, this.io);
    let credentials: JsonObject | undefined;
    if (new HostFilter(flags.hosts).has(host)) {
      credentials = await withVault(flags, this.io, async (vault) => {
        // Once without the credential, in case it was the token helper that timed out.
        await record.throwIfKnown();
        record.credential = [await vault.session.credential(), vault.settings.route.tls.cert];
        await record.throwIfKnown();
        return getCredentials(vault.withOneDeadline(), path, host);
      });
    }
    await this.io.stdout(`${JSON.stringify(credentials ?? {})}\n`);
  }

  async store(flags: Settings, name: string): Promise<void> {
    const credentials = parseCredentials(await this.#readInput());
    const host = parseHost(name);
    if (!new HostFilter(flags.hosts).has(host)) {
      throw new Failure(`${host} is outside --hosts=${flags.hosts}, so nothing was stored.`, "Add it to that list.");
    }
    const path = folderPath(flags, this.io);
    await withVault(flags, this.io, async (opened) => {
      const vault = opened.withOneDeadline();
      await storeCredentials(vault, (await verifiedFolder(vault, path)).child(host), credentials);
    });
  }

  /** `--hosts` does not apply: a host may have been stored before it left that list. */
  async forget(flags: Settings, name: string): Promise<void> {
    const host = parseHost(name);
    const path = folderPath(flags, this.io);
    await withVault(flags, this.io, async (opened) => {
      const vault = opened.withOneDeadline();
      await forgetCredentials(vault, (await verifiedFolder(vault, path)).child(host));
    });
  }

  /** What is owed before any failure is reported, even that of a command line that cannot be parsed. */
  async beforeFailing(argv: string[], error: unknown): Promise<void> {
    const ours = argv.includes("--") ? argv.slice(0, argv.indexOf("--")) : argv;
    const verb = ours.at(-2);
    if (ours.includes("store") && verb !== "get" && verb !== "forget") await this.#readInput();
    if (verb !== "get") return;
    const news = await (this.#record ?? new FailureRecord({}, this.io)).add(error);
    if (!news || this.io.isTerminal("stderr")) return;
    const { tellTerminal } = await import("./terminal.ts");
    tellTerminal(this.io, `${NAME}: ${explain(error)}\n`);
  }

  #readInput(): Promise<Uint8Array | undefined> {
    this.#input ??= readUpTo(this.io.stdin(), MAX_CREDENTIALS_BYTES, { drain: true });
    return this.#input;
  }
}
