import NodeVault from "node-vault";
import type { Deadline } from "../core/retry.ts";
import { segment } from "../core/text.ts";
import { exchange } from "./exchange.ts";
import type { VaultReply } from "./reply.ts";
import type { RequestOptions, VaultRequest } from "./request.ts";
import type { Settings } from "./settings.ts";

/** One use of node-vault's client. Our transport gives it a VaultReply as the body. */
export interface Call {
  (client: NodeVault.client): Promise<VaultReply>;
  usesCommand?: boolean;
}

/** The commands of node-vault that we use, with their arguments. */
export interface Commands {
  status: undefined;
  unwrap: undefined;
  tokenLookupSelf: undefined;
  tokenRevokeSelf: undefined;
  destroySecretVersions: { mount_point: string; path: string; versions: number[] };
  approleSecretAccessorLookup: { mount_point: string; role_name: string; secret_id_accessor: string };
  approleSecretAccessorDestroy: { mount_point: string; role_name: string; secret_id_accessor: string };
}

/** node-vault's methods need no commands, templates or schemas, and loading those adds 7% to the time of a `get`. */
const METHODS_ONLY: NodeVault.Option = { commands: {}, mustache: {}, tv4: { validate: () => true } };

/** The arguments that commands put into their paths. */
const PATH_ARGUMENTS = ["mount_point", "role_name", "path"];

/** node-vault escapes no path for a URL, and its templates would turn an apostrophe into an HTML entity. */
export function escapePath(path: string): string {
  return path.split("/").map(segment).join("/").replaceAll("'", "%27");
}

export function commandCall<Name extends keyof Commands>(name: Name, args?: Commands[Name]): Call {
  const escaped = Object.entries(args ?? {}).map(([key, value]) => [
    key,
    PATH_ARGUMENTS.includes(key) ? escapePath(String(value)) : value,
  ]);
  const call: Call = (client) => client[name](Object.fromEntries(escaped));
  call.usesCommand = true;
  return call;
}

/** What node-vault asks its transport to send. */
interface TransportRequest {
  uri: string;
  method: VaultRequest["method"];
  headers: Record<string, string>;
  json?: Record<string, unknown>;
}

/** Makes a call with node-vault over our transport, and gives Vault's reply whatever its status. */
export async function callVault(
  settings: Settings,
  call: Call,
  options: RequestOptions,
  deadline: Deadline,
): Promise<VaultReply> {
  async function transport({ uri, method, headers, json }: TransportRequest) {
    const path = decodeURIComponent(uri.slice(`${settings.endpoint}/v1/`.length));
    const request = { ...options, method, path, body: json, headers: { ...options.headers, ...headers } };
    const reply = await exchange(settings, request, new URL(uri), deadline);
    return { statusCode: reply.status, body: reply, request: { path } };
  }

  const client = NodeVault({
    ...(!call.usesCommand && METHODS_ONLY),
    debug() {},
    "request-promise": { defaults: () => transport },
  });
  // Given to the constructor, an empty setting would fall back to node-vault's own environment variables.
  Object.assign(client, {
    endpoint: settings.endpoint,
    pathPrefix: "",
    token: options.token?.reveal(),
    namespace: options.namespace ?? settings.namespace,
  });
  try {
    return await call(client);
  } catch (error) {
    // node-vault rejects on an error status, but callers must read those replies too: a 404 can mean "no secret".
    const { response } = error as Partial<NodeVault.ApiResponseError>;
    if (!response) throw error;
    return response.body;
  }
}
