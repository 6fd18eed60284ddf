import type { Claim } from "../../../vault/claims.ts";
import type { Claimant, TokenStatus } from "../claimant.ts";
import type { Context } from "../context.ts";
import type { TokenRef } from "./issuer.ts";
import { findOnItsServer } from "./server.ts";
import type { Service } from "./service.ts";
import { issuerOf, originOf, type State, tokenRef } from "./token.ts";

/** A resource of one of our issuers, as the KV sink sees it. The service is contacted only if a claim calls for it. */
export function claimantOf(service: Service, args: State, context: Context): Claimant {
  const parent = service.parent(args);
  const tokenOf = (claim: Claim): TokenRef => tokenRef(claim.parent ?? "", claim);

  async function status(claim: Claim): Promise<TokenStatus> {
    try {
      const found = await findOnItsServer(await issuerOf(service, context), tokenOf(claim));
      return found?.valid ? "valid" : "dead";
    } catch {
      return "unknown";
    }
  }

  return {
    type: service.resource,
    lifetime: service.lifetime(args),
    parent,
    status,
    async hasSameParent(claim) {
      const origin = await originOf(await issuerOf(service, context), parent);
      const sameParent =
        claim.parent_id && origin.parentId ? claim.parent_id === origin.parentId : claim.parent === parent;
      const sameServer =
        claim.server_id && origin.serverId ? claim.server_id === origin.serverId : claim.server === origin.server;
      // A server under a new name still has the claim's token.
      return sameParent && (sameServer || (await status(claim)) === "valid");
    },
    async revokeAdvice(claim) {
      const issuer = await issuerOf(service, context);
      return `revoke it:\n  ${issuer.revokeCommand(tokenOf(claim))}`;
    },
  };
}
