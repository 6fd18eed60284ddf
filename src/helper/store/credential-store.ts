import { firstSet } from "../../core/environment.ts";
import { asFailure, Failure } from "../../core/failure.ts";
import { mapInParallel } from "../../core/parallel.ts";
import { Vault } from "../../vault/client.ts";
import type { Version } from "../../vault/kv.ts";
import { asSpelled, cleanPath } from "../../vault/kv-path.ts";
import { NAME, type Settings } from "../flags.ts";
import type { Io } from "../io.ts";
import { refuseToken } from "../misplaced-token.ts";
import type { Credentials } from "./credentials.ts";
import { Folder, type Stored } from "./folder.ts";
import { HostFilter } from "./hosts.ts";
import { type Key, keyOf, type Protocol, secretName } from "./key.ts";

export const PATH_VARIABLE = "TF_TOKEN_VAULT_PATH";

/** Something for each folder, in the order in which they are read. */
type PerFolder<T> = [own: T, ...shared: T[]];

export interface Found extends Stored {
  data: Credentials;
  key: Key;
  shared: boolean;
}

export interface Listed extends Key, Version {
  folder: string;
  /** An earlier folder has the same key, so this secret is never served. */
  outranked: boolean;
}

interface Options {
  /** All requests share one time-out, as a client that is waiting expects. Otherwise each request has its own. */
  oneDeadline?: boolean;
  /** Told as each secret of a whole folder is read. */
  onProgress?(done: number, total: number): void;
}

/**
 * The credentials in a person's own folder, and behind it the shared ones, which are only read.
 * Vault is not touched until it is needed. Disposing of the store revokes the token of any login that it made.
 */
export class CredentialStore {
  readonly paths: PerFolder<string>;
  readonly hosts: HostFilter;
  #vault: Promise<Vault> | undefined;
  #folders: Promise<PerFolder<Folder>> | undefined;

  constructor(
    readonly settings: Settings,
    private readonly io: Io,
    private readonly options: Options = {},
  ) {
    const own = settings["vault-path"] ?? firstSet(io.env, PATH_VARIABLE)?.value;
    if (!own) {
      throw new Failure(
        "No Vault folder is set.",
        `Pass --vault-path=MOUNT/FOLDER, which \`${NAME} install\` records for good, or set ${PATH_VARIABLE}.`,
      );
    }
    refuseToken(own, PATH_VARIABLE);
    const shared = settings["shared-paths"]?.split(",").filter((path) => path.trim()) ?? [];
    this.paths = [...new Set([own, ...shared].map(cleanPath))] as PerFolder<string>;
    this.hosts = new HostFilter(settings.hosts);
  }

  vault(): Promise<Vault> {
    this.#vault ??= Vault.open(this.settings, this.io).then((vault) => {
      refuseToken(vault.settings.namespace, "The namespace");
      if ((this.settings.auth ?? "token") !== "token") this.io.beforeSignal(() => vault.session.close());
      return vault;
    });
    return this.#vault;
  }

  folders(): Promise<PerFolder<Folder>> {
    this.#folders ??= this.vault().then((opened) => {
      const vault = this.options.oneDeadline ? opened.withOneDeadline() : opened;
      return this.paths.map((path) => new Folder(vault, path)) as PerFolder<Folder>;
    });
    return this.#folders;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    const vault = await this.#vault?.catch(() => undefined);
    await vault?.session.close();
  }

  /** From the first folder that has the key. `undefined` means that Vault confirmed that none has. */
  async get(key: Key): Promise<Found | undefined> {
    return this.hosts.has(key.host) ? this.#firstIn(await this.folders(), key) : undefined;
  }

  /** What `get` would give for each host of a protocol. */
  async getAll(protocol: Protocol): Promise<Found[]> {
    const folders = await this.folders();
    const sources = new Map<string, Folder[]>(this.hosts.names?.map((host) => [host, folders]));
    // A policy need not allow listing when --hosts names every host.
    if (!this.hosts.names) {
      for (const { folder, key } of (await this.#contents()).secrets) {
        if (key.protocol === protocol) sources.set(key.host, [...(sources.get(key.host) ?? []), folder]);
      }
    }
    const found = await this.#each([...sources], ([host, holders]) => this.#firstIn(holders, { protocol, host }));
    return found.filter((secret) => secret !== undefined);
  }

  /** The key's secrets in the shared folders, outranked or not. */
  async sharedCopies(key: Key): Promise<Found[]> {
    const [, ...shared] = await this.folders();
    const inFolder = (folder: Folder) =>
      this.#firstIn([folder], key).catch((error: unknown) => {
        const { problem, cure } = asFailure(error);
        throw new Failure(`The shared folder ${folder.path} cannot be read. ${problem}`, cure);
      });
    return (await Promise.all(shared.map(inFolder))).filter((secret) => secret !== undefined);
  }

  /** Writes to the own folder, unless `mayReplace` declines. A provider's token is never replaced. */
  async put(key: Key, credentials: Credentials, mayReplace = (_: Stored) => true): Promise<boolean> {
    if (!this.hosts.has(key.host)) {
      const problem = `${key.host} is outside --hosts=${this.settings.hosts}, so nothing was stored.`;
      throw new Failure(problem, "Add it to that list.");
    }
    const [own] = await this.folders();
    return own.write(secretName(key), credentials, mayReplace);
  }

  /**
   * Removes the key from the own folder, unless `mayRemove` declines. A provider's token is never removed.
   * `--hosts` does not apply, since a host may have been stored before it left that list.
   */
  async remove(key: Key, mayRemove = (_: Stored) => true): Promise<void> {
    const [own] = await this.folders();
    await own.remove(secretName(key), mayRemove);
  }

  /** Removes the key from the own folder, and succeeds only if `get` will then find nothing. */
  async forget(key: Key): Promise<void> {
    await this.remove(key);
    if (!this.hosts.has(key.host)) return;
    const removed = `Your own folder no longer has ${secretName(key)}.`;
    const [copy] = await this.sharedCopies(key).catch((error: unknown) => {
      const { problem, cure } = asFailure(error);
      throw new Failure(`${removed} ${problem}`, cure);
    });
    if (!copy) return;
    throw new Failure(
      `${removed} The shared ${copy.path} is still served.`,
      "Ask its owner to remove it, or take its folder out of --shared-paths.",
    );
  }

  /** The live secrets of every folder, without their values, and the subfolders of the own folder. */
  async list(): Promise<{ secrets: Listed[]; subfolders: string[] }> {
    const { secrets, subfolders } = await this.#contents();
    const versions = await this.#each(secrets, ({ folder, key }) => folder.liveVersion(secretName(key)));
    const listed: Listed[] = [];
    const served = new Set<string>();
    for (const [at, { folder, key }] of secrets.entries()) {
      const version = versions[at];
      if (!version) continue;
      const outranked = served.has(secretName(key));
      listed.push({ ...key, ...version, folder: String(await folder.locate()), outranked });
      served.add(secretName(key));
    }
    return { secrets: listed, subfolders };
  }

  /** Asks all folders at once, and takes their answers in order. A failure counts only if its turn comes. */
  async #firstIn(folders: Folder[], key: Key): Promise<Found | undefined> {
    const [own] = await this.folders();
    const reads = folders.map((folder) => ({ folder, read: inBackground(folder.read(secretName(key))) }));
    // A secret that is found proves its own mount to be KV v2. Other mounts are checked meanwhile, to save a round trip.
    const oneMount = new Set(folders.map(({ path }) => asSpelled(path)?.mount)).size === 1;
    if (!oneMount) for (const folder of folders) inBackground(folder.locate());

    const empty: Folder[] = [];
    const confirmEmpty = () => Promise.all(empty.map((folder) => folder.locate()));
    for (const { folder, read } of reads) {
      const { data, ...stored } = await read;
      if (data) {
        if (!oneMount) await confirmEmpty();
        return { ...stored, data, key, shared: folder !== own };
      }
      empty.push(folder);
    }
    await confirmEmpty();
    return undefined;
  }

  /** The secrets that pass `--hosts`, live or deleted, in the order of the folders. */
  async #contents(): Promise<{ secrets: { folder: Folder; key: Key }[]; subfolders: string[] }> {
    const folders = await this.folders();
    const names = await Promise.all(folders.map((folder) => folder.names()));
    const secrets = folders.flatMap((folder, at) =>
      (names[at] ?? [])
        .flatMap((name) => keyOf(name) ?? [])
        .filter(({ host }) => this.hosts.has(host))
        .map((key) => ({ folder, key })),
    );
    return { secrets, subfolders: (names[0] ?? []).filter((name) => name.endsWith("/")) };
  }

  #each<Item, Result>(items: Item[], work: (item: Item) => Promise<Result>): Promise<Result[]> {
    let done = 0;
    return mapInParallel(items, (item) => work(item).finally(() => this.options.onProgress?.(++done, items.length)));
  }
}

/** Lets a promise fail unobserved, for when its result may turn out not to be needed. */
function inBackground<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => {});
  return promise;
}
