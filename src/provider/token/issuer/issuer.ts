// What a service must do for its tokens. The rest of their life is written once, in this folder and the one above.
import type { Secret } from "../../../core/secret.ts";

/** What state and KV record of a token, so that it can be found again and told from any other. */
export interface TokenRef {
  id: string;
  /** The role, team, project, user or directory that the token belongs to, as `Service.parent` names it. */
  parent: string;
  /** The service's own id for a parent that can be renamed. */
  parentId: string | null;
  /** The random text that its mint put into the token's name or metadata. */
  marker: string | null;
  createdAt: string | null;
  /** The address at which the token was last seen. Null in state of version 1, until a refresh finds the token. */
  server: string | null;
  /** What `Issuer.serverId` gave there. */
  serverId: string | null;
}

export interface Token {
  secret: Secret;
  createdAt: string;
  expiresAt: string | null;
}

export interface Minted {
  id: string;
  /** Apart from the id, so that a token can be revoked even when the rest of its reply is unreadable. */
  read(): Token;
}

/** A token as its service shows it, with whatever has changed or was not on record. */
export interface Found extends Partial<Pick<TokenRef, "parent" | "parentId" | "marker">> {
  /** False if it is revoked, or has expired by the service's own clock. */
  valid: boolean;
  expiresAt: string | null;
}

/** A live token that a mint of unknown outcome may have made. */
export interface Suspect {
  id: string;
  createdAt?: string;
  /** It carries the mint's marker, which proves that we made it. */
  ours: boolean;
}

/** A connection to one service. Each method throws when it cannot tell. */
export interface Issuer<Args> {
  address: string;
  /** Tells the server from any other, whatever its address. Without it, the address does. */
  serverId?(token: Pick<TokenRef, "parent" | "serverId">): Promise<string | null>;
  /** Needed where a parent can be renamed. */
  parentId?(parent: string): Promise<string | null>;
  /** Sent once. A Failure that is not `uncertain` promises that no token was made. `marker` is unique to this mint. */
  mint(args: Args, marker: string): Promise<Minted>;
  /** Null only on the service's own word that it has no such token. Another token with the same id is not this one. */
  find(token: TokenRef): Promise<Found | null>;
  /** Called only for a token that was just minted or found. It succeeds if the token is already gone. */
  revoke(token: TokenRef): Promise<void>;
  /** Whether a token shows the marker, in its name or elsewhere. */
  marks: boolean;
  suspects(args: Args, marker: string): Promise<Suspect[]>;
  /** For a person to run. */
  revokeCommand(token: TokenRef): string;
}
