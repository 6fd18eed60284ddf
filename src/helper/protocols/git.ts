import { Failure, failedWith } from "../../core/failure.ts";
import { Secret } from "../../core/secret.ts";
import { GIT_NAME } from "../flags.ts";
import type { Io } from "../io.ts";
import type { CredentialStore } from "../store/credential-store.ts";
import { normalHost } from "../store/hosts.ts";
import { type Key, secretName } from "../store/key.ts";
import { asksForHelp, parseVerb, readRequest, storeFor } from "./command-line.ts";
import { FailureRecord } from "./failure-record.ts";
import { isServedAs, passwordIn, requirePassword, toCredentials, usernameOf } from "./password.ts";

const USAGE = `Usage: ${GIT_NAME} [flags] get|store|erase\nGit runs this under credential.helper = vault.\n`;

interface Request {
  key: Key;
  username?: string;
  token?: Secret;
}

/** Git's credential helper protocol, in which unknown verbs and attributes must be ignored. */
export async function runGit(argv: string[], io: Io): Promise<number> {
  if (asksForHelp(argv) || argv.length === 0) return io.stdout(USAGE).then(() => 0);
  try {
    const { words, typed } = parseVerb(argv);
    if (!["get", "store", "erase"].includes(words[0] ?? "")) return 0;
    const request = parseRequest(await readRequest(io));
    if (!request) return 0;
    await using credentials = await storeFor(typed, io);
    // Git tells every helper about every host.
    if (!credentials.hosts.has(request.key.host)) return 0;
    if (words[0] === "get") await io.stdout(await get(request, credentials, io));
    else if (words[0] === "store") await store(request, credentials);
    else await erase(request, credentials);
    return 0;
  } catch (error) {
    // Git ignores a helper's status, and would go on as if there were no credential.
    if (argv.includes("get")) await io.stdout("quit=1\n");
    throw error;
  }
}

/** Gives `undefined` for anything but https on a host that can have a secret. */
function parseRequest(text: string): Request | undefined {
  const [attributes = ""] = text.split(/\n\r?\n/);
  const values = new Map(
    attributes.matchAll(/(?:^|\n)([^=\n]+)=([^\n]*?)\r?(?=\n|$)/g).map(([, name, value]) => [name, value]),
  );
  const host = normalHost(values.get("host") ?? "");
  if (values.get("protocol") !== "https" || !host) return undefined;
  const password = values.get("password");
  return {
    key: { protocol: "git", host },
    username: values.get("username") || undefined,
    token: password ? new Secret(password) : undefined,
  };
}

async function get({ key, username: asked }: Request, credentials: CredentialStore, io: Io): Promise<string> {
  // Each module has a git process of its own, so all of them share one record of a rejected login.
  const record = new FailureRecord({ ...io, parentPid: 0 });
  const found = await record.get(credentials, key).catch(async (error: unknown) => {
    if (failedWith(error, "login-rejected")) await record.add(error);
    throw error;
  });
  if (!found) return "";
  const password = requirePassword(found);
  const username = usernameOf(password, asked);
  if (asked !== undefined && username !== asked) return "";
  const token = password.token.reveal();
  if (/[\r\n\0]/.test(username + token)) {
    throw new Failure(`${found.path} holds a line break or NUL, which git cannot take.`, "Store it again without one.");
  }
  return `username=${username}\npassword=${token}\n`;
}

/** Git sends this after every success, also with what `get` just gave it. */
async function store({ key, username, token }: Request, credentials: CredentialStore): Promise<void> {
  if (!token) return;
  // Decoding has put this in the place of each byte that is not UTF-8.
  if (`${username}${token.reveal()}`.includes("\uFFFD")) {
    throw new Failure("The credential is not UTF-8, so it was not stored.", "Use a token in its place.");
  }
  const current = await credentials.get(key);
  if (isServedAs(current?.data, { username, token })) return;
  const shared = await credentials.sharedCopies(key);
  if (shared.some(({ data }) => isServedAs(data, { token }))) return;
  // This may be the shared token of a moment ago, before it was rotated. A copy would outrank its successor.
  if (current?.shared) {
    const [own] = await credentials.folders();
    throw new Failure(
      `${key.host} is served from the shared ${current.path}, so nothing was stored.`,
      `For a credential of your own, write "username" and "token" to ${(await own.locate()).child(secretName(key))}.`,
    );
  }
  // A URL may bring a second account of its own, such as a job's. The host's one secret is not given up for that.
  const owner = passwordIn(current?.data)?.username;
  if (current && owner && username && owner !== username) {
    throw new Failure(
      `${current.path} is another user's credential for ${key.host}, so nothing was stored.`,
      `To change users, first run \`echo url=https://${key.host} | git credential reject\`.`,
    );
  }
  await credentials.put(key, toCredentials({ username, token }));
}

/** Git sends this with the credential that a server refused. Without a password, it is a person's own request. */
async function erase({ key, username, token }: Request, credentials: CredentialStore): Promise<void> {
  await credentials.remove(key, ({ data, byProvider }) => {
    const refused = token ?? passwordIn(data)?.token;
    return !byProvider && refused !== undefined && isServedAs(data, { username, token: refused });
  });
}
