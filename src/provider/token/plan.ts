// The part of a plan that is the same for every token, whoever issues it.
import type { Operation, Plan, Update } from "../framework/resource.ts";
import { isValues, UNKNOWN, type Values } from "../framework/values.ts";
import type { TokenState } from "./attributes.ts";
import type { Claimant } from "./claimant.ts";
import type { Context } from "./context.ts";
import type { Findings } from "./refresh.ts";
import { planRotationByAge } from "./rotation.ts";
import { recordIn } from "./sinks/kv/place.ts";
import { type Predecessor, planKv } from "./sinks/kv/plan.ts";
import { KvSink } from "./sinks/kv/sink.ts";

/** `claimant` is that of the planned token, and undefined while its parent is unknown. */
export async function planDelivery(
  plan: Plan,
  claimant: Claimant | undefined,
  operation: Operation<Context>,
): Promise<void> {
  const { prior, planned } = plan;
  if (!prior) {
    markDeliveryUnknown(planned);
    const predecessor = plan.privateState.predecessor as Predecessor | undefined;
    return planKv({ planned, writes: true, predecessor, claimant }, operation);
  }
  actOnFindings(plan, operation);
  await planKv({ planned, writes: false }, operation);
  // Any plan may turn out to be the first of a replacement, as under -replace.
  plan.privateState = { ...plan.privateState, predecessor: { kv: recordIn(prior) } satisfies Predecessor };
}

const WRAP_ATTRIBUTES = ["wrapping_token", "wrapping_accessor", "wrapping_expires_at"];
const KV_ATTRIBUTES = ["vault_kv_version", "vault_kv_written_at", "vault_kv_server", "vault_kv_mount_accessor"];

/** For a change that may deliver a token. Only the attributes of a sink that is not asked for are known: they are null. */
export function markDeliveryUnknown(planned: Values): void {
  const { public_key: key, vault_wrap: wrap, vault_kv: kv } = planned;
  const mark = (names: string[], used: boolean): void => {
    for (const name of names) planned[name] = used ? UNKNOWN : null;
  };
  mark(["serial", "created_at"], true);
  mark(["encrypted_token"], key !== null && !isValues(wrap));
  mark(WRAP_ATTRIBUTES, wrap !== null);
  mark(KV_ATTRIBUTES, kv !== null);
}

function actOnFindings(plan: Plan, operation: Operation<Context>): void {
  const { ageInDays = 0, vaultKv: { action, warning, strays = [] } = {} } = plan.privateState as Findings;
  for (const { summary, detail } of strays) operation.diagnostics.warn(summary, detail);
  if (plan.replace.length > 0) return;
  if (warning) operation.diagnostics.warn(warning.summary, warning.detail, "vault_kv");
  if (action === "replace") plan.replace.push("vault_kv_version");
  else planRotationByAge(plan, ageInDays, operation.diagnostics);
  // The CLI applies an update only if some attribute may change.
  if (action === "reclaim") plan.planned.vault_kv_written_at = UNKNOWN;
}

/** Carries out what changes in place: a new owner, or a claim that was lost. Gives the findings that still hold. */
export async function updateDelivery(
  { prior, planned, privateState }: Update,
  claimant: Claimant,
  operation: Operation<Context>,
): Promise<Findings> {
  const { ageInDays, vaultKv } = privateState as Findings;
  const ownerOf = (values: Values) => (values as TokenState).vault_kv?.owner;
  if (vaultKv?.action !== "reclaim" && ownerOf(prior) === ownerOf(planned)) return { ageInDays, vaultKv };
  await new KvSink(planned, claimant, operation).reclaim(prior);
  return { ageInDays };
}
