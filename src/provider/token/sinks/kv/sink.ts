import { Failure } from "../../../../core/failure.ts";
import { Secret } from "../../../../core/secret.ts";
import { timestamp } from "../../../../core/time.ts";
import { readCapabilities } from "../../../../vault/capabilities.ts";
import { encodeClaim, MAX_CLAIM_BYTES } from "../../../../vault/claims.ts";
import { destroyVersion, type Metadata, readMetadata } from "../../../../vault/kv.ts";
import type { Operation } from "../../../framework/resource.ts";
import type { Values } from "../../../framework/values.ts";
import type { KvTarget } from "../../attributes.ts";
import type { Claimant } from "../../claimant.ts";
import type { Context } from "../../context.ts";
import type { Lifetime } from "../../rotation.ts";
import type { Payload, Sink } from "../sink.ts";
import { requireFree, type Writer } from "./owner.ts";
import { findPlace, ownVersion, type Place, placeAttributes, readRecorded, recordIn } from "./place.ts";
import { RETENTION_CURE, requireLastingCopy, secondsKept, secondsNeeded } from "./retention.ts";
import { nameStrays, otherTokens } from "./strays.ts";
import { restoreClaim, type TokenClaim, writeVersion } from "./write.ts";

/** A claim's id only names the token where it is this long, as a vendor's can be. */
const MAX_CLAIMED_ID = 120;

/** The plaintext goes into KV v2, and its version into state. */
export class KvSink implements Sink {
  readonly #target: KvTarget;
  readonly #writer: Writer;
  #deadSerials: number[] = [];

  constructor(
    private readonly args: Values,
    claimant: Claimant,
    private readonly operation: Operation<Context>,
  ) {
    this.#target = args.vault_kv as KvTarget;
    this.#writer = { claimant, owner: this.#target.owner, context: operation.context };
  }

  async check(): Promise<void> {
    const place = await findPlace(this.operation.context, this.#target.path);
    const [metadata] = await Promise.all([
      this.#readFree(place, this.#writer.claimant.lifetime),
      requireCapabilities(place),
    ]);
    const others = await otherTokens(metadata, this.#writer);
    this.#deadSerials = others.filter(([, status]) => status === "dead").map(([claim]) => claim.serial);
  }

  async deliver(payload: Payload, state: Values): Promise<Values> {
    const place = await findPlace(this.operation.context, this.#target.path);
    const { created_at: createdAt, expires_at: expiresAt = null } = state;
    const lifetime =
      expiresAt === null ? "never" : (Date.parse(String(expiresAt)) - Date.parse(String(createdAt))) / 1000;
    const data = {
      ...this.#target.extra,
      ...(payload instanceof Secret ? { [this.#target.field]: payload } : payload),
    };
    const claim = this.#claimFor(state);
    const written = await writeVersion(
      place,
      await this.#readFree(place, lifetime, { fresh: true }),
      data,
      claim,
      this.#deadSerials,
    );
    if (secondsKept(written) < secondsNeeded(lifetime, this.args)) {
      this.operation.diagnostics.warn(
        `Readers of ${place.path} will lose this token at ${timestamp(Date.parse(written.deletesAt ?? ""))}`,
        `Vault then deletes its version, while the token is still valid. ${RETENTION_CURE}`,
        "vault_kv",
      );
    }
    return { vault_kv_version: written.version, vault_kv_written_at: written.writtenAt, ...placeAttributes(place) };
  }

  /** Writes the claim of a delivered token again, under the present owner. */
  async reclaim(state: Values): Promise<void> {
    const record = recordIn(state);
    if (!record) return;
    const { place, metadata } = await readRecorded(this.operation.context, record);
    const own = ownVersion(metadata, record);
    if (own) await restoreClaim(place, this.#claimFor(state), own);
  }

  async withdraw(state: Values): Promise<void> {
    const record = recordIn(state);
    if (!record) return;
    await this.operation.context.held.forgetReplacement(record.writtenAt ?? "");
    const { place, metadata } = await readRecorded(this.operation.context, record);
    if (ownVersion(metadata, record)) await destroyVersion(place.vault, place.path, record.version);
    for (const { summary, detail } of await nameStrays(place.path, metadata, this.#writer, record.version)) {
      this.operation.diagnostics.warn(summary, detail);
    }
  }

  async #readFree(place: Place, lifetime: Lifetime, { fresh = false } = {}): Promise<Metadata> {
    const metadata = await readMetadata(place.vault, place.path, { fresh });
    const current = metadata.versions.get(metadata.current);
    if (current?.live) await this.operation.context.held.recallReplacement(current.writtenAt);
    await requireFree(place.path, metadata, this.#writer);
    await requireLastingCopy(place, metadata, secondsNeeded(lifetime, this.args), this.operation.context);
    return metadata;
  }

  #claimFor(state: Values): TokenClaim {
    const { claimant, owner } = this.#writer;
    const text = (name: string): string | null => (typeof state[name] === "string" ? state[name] : null);
    const claim = {
      serial: Number(state.serial),
      owner,
      type: claimant.type,
      id: (text("id") ?? "without an id").slice(0, MAX_CLAIMED_ID),
      parent: claimant.parent,
      parent_id: text("parent_id"),
      marker: text("marker"),
      created_at: text("created_at"),
      server: text("server"),
      server_id: text("server_id"),
    };
    const longest = encodeClaim({ ...claim, version: 2 ** 31, until: "x".repeat(30), contested: true });
    if (Buffer.byteLength(longest) <= MAX_CLAIM_BYTES) return claim;
    throw new Failure(
      `The names of this token's owner, parent and server are too long for Vault's metadata, which holds ${MAX_CLAIM_BYTES} bytes.`,
      "Shorten vault_kv.owner, or give the parent by its id.",
    );
  }
}

async function requireCapabilities({ vault, path }: Place): Promise<void> {
  const [data, metadata] = [path.api("data"), path.api("metadata")];
  // A token without the default policy may not ask, and finds out at the write.
  const lacking = await readCapabilities(vault, [data, metadata]).catch(() => undefined);
  const missing = lacking?.([
    ["update", data],
    ["update", metadata],
    ["create", metadata],
  ]);
  if (!missing) return;
  throw new Failure(
    `Vault's policy lacks ${missing}.`,
    "Ask for the one that `terraform-credentials-vault policy --for=sink` prints.",
  );
}
