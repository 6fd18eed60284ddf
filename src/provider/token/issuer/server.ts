// A token is looked for only with its recorded server in mind: any other server would call it gone.
import { asFailure, Failure } from "../../../core/failure.ts";
import type { Found, Issuer, TokenRef } from "./issuer.ts";

/** The provider's settings lead to a server that does not have the token and did not make it. */
export class WrongServer extends Failure {}

/** Finds the token wherever the settings lead, but gives null only on the word of the server that made it. */
export async function findOnItsServer(issuer: Issuer<unknown>, token: TokenRef): Promise<Found | null> {
  const sameAddress = token.server === null || token.server === issuer.address;
  let serverId: string | null | undefined;
  try {
    const found = await issuer.find(token);
    if (found) return found;
    serverId = token.serverId && (await issuer.serverId?.(token));
    if (token.serverId ? serverId === token.serverId : sameAddress) return null;
  } catch (error) {
    if (sameAddress) throw error;
    throw wrongServer(
      token,
      `At ${issuer.address}, where the settings now lead, it could not be looked up: ${asFailure(error).problem}`,
    );
  }
  throw wrongServer(token, `The settings now lead to ${serverName(issuer.address, serverId)}, which does not have it.`);
}

function wrongServer({ id, server, serverId }: TokenRef, now: string): WrongServer {
  return new WrongServer(
    `The token ${id} belongs to ${serverName(server, serverId)}. ${now} Nothing was changed.`,
    "Point the provider at the token's server again. To move to the new one, destroy this resource there first. " +
      "If that server or mount is gone for good, remove the resource with `tofu state rm`.",
  );
}

function serverName(address: string | null, id: string | null | undefined): string {
  return id ? `${address} (mount ${id})` : `${address}`;
}
