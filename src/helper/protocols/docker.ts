import { explain, Failure } from "../../core/failure.ts";
import { revealAsJson, Secret } from "../../core/secret.ts";
import { isObject, parseJson } from "../../core/text.ts";
import { VERSION } from "../../core/version.ts";
import { DOCKER_NAME, type Settings } from "../flags.ts";
import type { Io } from "../io.ts";
import { normalHost, parseHost } from "../store/hosts.ts";
import type { Key } from "../store/key.ts";
import { asksForHelp, parseVerb, readRequest, storeFor } from "./command-line.ts";
import { FailureRecord } from "./failure-record.ts";
import { isServedAs, passwordIn, requirePassword, toCredentials, usernameOf } from "./password.ts";

const USAGE = `Usage: ${DOCKER_NAME} [flags] get|store|erase|list|version`;
/** Clients know "there is none" by exactly these words. */
const NOT_FOUND = "credentials not found in native keychain";
/** Docker knows its hub by this address, and every other registry by its host. */
const HUB = { host: "index.docker.io", url: "https://index.docker.io/v1/" };

/** Each gives what to print. */
const VERBS = new Map<string | undefined, (typed: Settings, io: Io) => Promise<string>>(
  Object.entries({ get, store, erase, list, version: async () => `${DOCKER_NAME} ${VERSION}` }),
);

/** Docker's credential helper protocol, which OpenTofu uses for OCI registries. Its errors go to stdout. */
export async function runDocker(argv: string[], io: Io): Promise<number> {
  try {
    const answer = asksForHelp(argv) ? USAGE : await runVerb(argv, io);
    if (answer) await io.stdout(`${answer}\n`);
    return answer === NOT_FOUND ? 1 : 0;
  } catch (error) {
    await io.stdout(`${DOCKER_NAME}: ${explain(error)}\n`);
    return 1;
  }
}

function runVerb(argv: string[], io: Io): Promise<string> {
  const { words, typed } = parseVerb(argv);
  const verb = VERBS.get(words[0]);
  if (!verb || words.length > 1) throw new Failure("One verb is needed, with its input on stdin.", USAGE);
  return verb(typed, io);
}

/** Clients name a registry with or without a scheme and a path. */
const hostIn = (serverUrl: string): string => serverUrl.trim().replace(/^https?:\/\/|\/.*/gis, "");

const keyFor = (serverUrl: string): Key => ({ protocol: "oci", host: parseHost(hostIn(serverUrl), "The server") });

async function get(typed: Settings, io: Io): Promise<string> {
  const serverUrl = (await readRequest(io)).trim();
  // Nothing can be stored for an address that is no host name, such as one of IPv6.
  if (serverUrl && !normalHost(hostIn(serverUrl))) return NOT_FOUND;
  await using credentials = await storeFor(typed, io);
  const record = new FailureRecord(io);
  const found = await record.get(credentials, keyFor(serverUrl)).catch(async (error: unknown) => {
    await record.add(error);
    throw error;
  });
  if (!found) return NOT_FOUND;
  const password = requirePassword(found);
  return revealAsJson({ ServerURL: serverUrl, Username: usernameOf(password), Secret: password.token }).json;
}

async function store(typed: Settings, io: Io): Promise<string> {
  const request = parseJson(await readRequest(io));
  const { ServerURL, Username, Secret: secret } = isObject(request) ? request : {};
  if (typeof ServerURL !== "string" || typeof Username !== "string" || typeof secret !== "string" || !secret) {
    throw new Failure("Nothing was stored.", 'Send {"ServerURL": "…", "Username": "…", "Secret": "…"}.');
  }
  const [key, password] = [keyFor(ServerURL), { username: Username || undefined, token: new Secret(secret) }];
  await using credentials = await storeFor(typed, io);
  // `docker login` stores what `get` gave it, which may be a shared token or a provider's.
  if (!isServedAs((await credentials.get(key))?.data, password)) await credentials.put(key, toCredentials(password));
  return "";
}

async function erase(typed: Settings, io: Io): Promise<string> {
  const key = keyFor(await readRequest(io));
  await using credentials = await storeFor(typed, io);
  await credentials.forget(key);
  return "";
}

async function list(typed: Settings, io: Io): Promise<string> {
  await using credentials = await storeFor(typed, io);
  const usernames = (await credentials.getAll("oci")).flatMap(({ key, data }) => {
    const password = passwordIn(data);
    return password ? [[key.host === HUB.host ? HUB.url : key.host, usernameOf(password)]] : [];
  });
  return JSON.stringify(Object.fromEntries(usernames));
}
