// Keenauth publishes no API. Every path, field name and error body that we assume is in this file.
import * as v from "valibot";
import { matching } from "../../core/http.ts";
import type { Attributes } from "../framework/schema.ts";
import type { Context } from "../token/context.ts";
import { Api, bearer, path } from "../token/issuer/api.ts";
import type { ApiReply } from "../token/issuer/api-reply.ts";
import type { Minted } from "../token/issuer/issuer.ts";
import { minted, plaintext, time, tokenId } from "../token/issuer/replies.ts";
import { CONNECTION_SETTINGS, missing, secretSetting, setting } from "../token/issuer/settings.ts";

export const SETTINGS = {
  base_url: {
    type: "string",
    description: "Keenauth's address. Defaults to `KEENAUTH_BASE_URL`. Plain HTTP is allowed only on loopback.",
  },
  api_key: {
    type: "string",
    sensitive: true,
    description: "Defaults to `KEENAUTH_API_KEY`, which unlike this argument stays out of plan files.",
  },
  ...CONNECTION_SETTINGS,
} as const satisfies Attributes;

const directory = v.object({ id: tokenId, name: v.string(), created_at: time });
const tokenList = v.object({
  data: v.array(v.object({ id: tokenId, label: v.string(), created_at: time, expires_at: time })),
});
const newToken = v.object({ token: plaintext, created_at: time, expires_at: time });

export type Directory = v.InferOutput<typeof directory>;
export type ListedToken = v.InferOutput<typeof tokenList>["data"][number];

function refusedAs(reply: ApiReply, status: number, code: string): boolean {
  return matching(reply, status, v.object({ error: v.object({ code: v.literal(code) }) })) !== undefined;
}

const notFound = (reply: ApiReply): boolean => refusedAs(reply, 404, "not_found");

export class Keenauth {
  private constructor(private readonly api: Api) {}

  static async open(context: Context): Promise<Keenauth> {
    const given = context.settings(SETTINGS);
    const baseUrl = setting(context, given.base_url, "KEENAUTH_BASE_URL") ?? missing("base_url", "KEENAUTH_BASE_URL");
    const key = secretSetting(context, given.api_key, "KEENAUTH_API_KEY") ?? missing("api_key", "KEENAUTH_API_KEY");
    const settings = { address: "base_url or KEENAUTH_BASE_URL", credential: "api_key or KEENAUTH_API_KEY" };
    const connection = { ...given, name: "Keenauth", baseUrl, settings, authorization: bearer(key) };
    return new Keenauth(await Api.open(connection, context));
  }

  get address(): string {
    return this.api.address;
  }

  async createDirectory(name: string): Promise<Directory> {
    return (await this.api.call("POST", "/v1/directories", { name })).body(201, directory);
  }

  async readDirectory(id: string): Promise<Directory | null> {
    const reply = await this.api.call("GET", path`/v1/directories/${id}`);
    return notFound(reply) ? null : reply.body(200, directory);
  }

  async renameDirectory(id: string, name: string): Promise<void> {
    (await this.api.call("PATCH", path`/v1/directories/${id}`, { name })).body(200, directory);
  }

  deleteDirectory(id: string): Promise<void> {
    return this.#delete(path`/v1/directories/${id}`);
  }

  /** Gives "full" when the directory already has its two tokens. */
  async createToken(directoryId: string, label: string, days: number): Promise<Minted | "full"> {
    const reply = await this.api.call("POST", path`/v1/directories/${directoryId}/tokens`, {
      label,
      expires_in_days: days,
    });
    if (refusedAs(reply, 409, "token_limit")) return "full";
    if (notFound(reply)) throw reply.failure({ 404: "There is no such directory. Check directory_id." });
    const { id } = reply.body(201, v.object({ id: tokenId }));
    return minted(id, reply.json, newToken, (body) => ({
      secret: body.token,
      createdAt: body.created_at,
      expiresAt: body.expires_at,
    }));
  }

  /** The valid ones. A directory that is gone has none. */
  async listTokens(directoryId: string): Promise<ListedToken[]> {
    const reply = await this.api.call("GET", path`/v1/directories/${directoryId}/tokens`);
    return notFound(reply) ? [] : reply.body(200, tokenList).data;
  }

  deleteToken(directoryId: string, id: string): Promise<void> {
    return this.#delete(path`/v1/directories/${directoryId}/tokens/${id}`);
  }

  async #delete(target: string): Promise<void> {
    const reply = await this.api.call("DELETE", target);
    if (reply.status !== 204 && !notFound(reply)) throw reply.failure();
  }
}
