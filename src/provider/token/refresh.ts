// The part of a refresh that is the same for every token, whoever issued it.
import { DAY_MS } from "../../core/time.ts";
import type { Operation } from "../framework/resource.ts";
import type { Values } from "../framework/values.ts";
import type { TokenState } from "./attributes.ts";
import type { Claimant } from "./claimant.ts";
import type { Context } from "./context.ts";
import { recordIn } from "./sinks/kv/place.ts";
import { type KvFindings, type KvRefresh, refreshKv } from "./sinks/kv/refresh.ts";

/** What a refresh leaves in private state. Apply plans again and must agree, so a plan never reads the clock or KV. */
export type Findings = {
  ageInDays?: number;
  vaultKv?: KvFindings;
};

export interface DeliveryRefresh extends Omit<KvRefresh, "findings"> {
  privateState: Findings;
}

export async function refreshDelivery(values: Values, claimant: Claimant, context: Context): Promise<DeliveryRefresh> {
  const state = values as TokenState;
  const ageInDays = Math.floor((context.environment.now() - Date.parse(state.created_at ?? "")) / DAY_MS);
  const age = ageInDays > 0 ? { ageInDays } : {};
  const record = recordIn(state);
  if (!record) return { state: {}, privateState: age };
  const writer = { claimant, owner: state.vault_kv?.owner ?? null, context };
  const { findings, ...rest } = await refreshKv(record, state.serial ?? 0, writer);
  return { ...rest, privateState: Object.keys(findings).length > 0 ? { ...age, vaultKv: findings } : age };
}

/** Called before a token that is gone leaves state, and with it the record of its Vault. */
export function beforeDropping(values: Values, refresh: DeliveryRefresh, { diagnostics }: Operation<Context>): void {
  if (refresh.wrongVault) throw refresh.wrongVault;
  if (!refresh.isCurrent) return;
  diagnostics.warn(
    "The token has expired or was revoked",
    `${recordIn(values)?.path} holds it until a new one is written there. If none will be, remove it with \`vault kv delete\`.`,
  );
}
