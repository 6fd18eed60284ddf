import type { Attributes, Draft, Known } from "../../framework/schema.ts";
import type { Values } from "../../framework/values.ts";
import type { Context } from "../context.ts";
import type { IssuerState } from "./attributes.ts";
import type { Issuer, TokenRef } from "./issuer.ts";
import type { Origin } from "./mint.ts";
import type { Service } from "./service.ts";

export type State = Known<Attributes> & Draft<Attributes> & IssuerState;

/** The framework has checked the values against the schema. */
export const typed = (values: Values): State => values as State;

export function issuerOf(service: Service, context: Context): Promise<Issuer<State>> {
  return context.issuers.get(service.resource, () => service.connect(context));
}

type Recorded = Pick<IssuerState, "id" | "parent_id" | "marker" | "created_at" | "server" | "server_id">;

/** The token that state or a claim records. */
export function tokenRef(parent: string, recorded: Recorded): TokenRef {
  const { id, parent_id: parentId, marker, created_at: createdAt, server, server_id: serverId } = recorded;
  return { id: id ?? "", parent, parentId, marker, createdAt, server, serverId };
}

export const tokenIn = (service: Service, state: State): TokenRef => tokenRef(service.parent(state), state);

/** Where a token of this parent would be made now. An id that cannot be learnt is left to a later refresh. */
export async function originOf(issuer: Issuer<State>, parent: string): Promise<Origin> {
  const [parentId = null, serverId = null] = await Promise.all([
    issuer.parentId?.(parent).catch(() => null),
    issuer.serverId?.({ parent, serverId: null }).catch(() => null),
  ]);
  return { parent, parentId, server: issuer.address, serverId };
}
