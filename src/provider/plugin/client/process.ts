// A vendor's provider as a child process, from its start to its end.

import type { Environment } from "../../../core/environment.ts";
import { errorCode, Failure } from "../../../core/failure.ts";
import { certificatePem } from "../certificate.ts";
import { MAGIC_COOKIE } from "../server/handshake.ts";

const HANDSHAKE_TIMEOUT_MS = 60_000;
const HANDSHAKE = /^1\|([56])\|(unix|tcp)\|(.+)\|grpc\|([\w+/]+)/;

export interface Child {
  process: Bun.Subprocess;
  protocol: 5 | 6;
  socket: { path: string } | { host: string; port: number };
  /** In PEM. */
  certificate: string;
}

/** `name` is for messages, and `clientCertificate` the only one that the child will let in. */
export async function startChild(
  name: string,
  executable: string,
  clientCertificate: string,
  environment: Environment,
): Promise<Child> {
  // Logs hold secrets, and one of these variables makes the SDK write each message to a file.
  const inherited = Object.entries(environment.env).filter(
    ([variable]) => !/^(TF_LOG|PLUGIN_MULTIPLEX)/i.test(variable),
  );
  const env = {
    ...Object.fromEntries(inherited),
    TF_PLUGIN_MAGIC_COOKIE: MAGIC_COOKIE,
    PLUGIN_PROTOCOL_VERSIONS: "5,6",
    PLUGIN_CLIENT_CERT: clientCertificate,
  };
  const failed = (why: string): Failure =>
    new Failure(`The ${name} provider ${why}.`, "Run init again, and check that its file is for this platform.");

  // In a session of its own, the child survives a closed terminal or a cancelled job, and can finish a create.
  const detached = environment.platform !== "win32";
  let child: Bun.Subprocess<"ignore", "pipe", "ignore">;
  try {
    child = Bun.spawn([executable], { env, detached, stdin: "ignore", stderr: "ignore" });
  } catch (error) {
    throw failed(`cannot be started (${errorCode(error)})`);
  }
  if (detached) killWithUs(child);
  const [, protocol, network, address = "", certificate = ""] = HANDSHAKE.exec(await firstLine(child.stdout)) ?? [];
  if (!protocol) {
    child.kill("SIGKILL");
    throw failed("did not offer plugin protocol 5 or 6 over mutual TLS");
  }
  const [, host = "", port] = /^(.*):(\d+)$/.exec(address) ?? [];
  return {
    process: child,
    protocol: protocol === "5" ? 5 : 6,
    socket: network === "unix" ? { path: address } : { host, port: Number(port) },
    certificate: certificatePem(Buffer.from(certificate, "base64")),
  };
}

/** Empty if none comes in time. Whatever follows is read and dropped, so that the child never blocks on a full pipe. */
function firstLine(stream: ReadableStream<Uint8Array>): Promise<string> {
  const { promise, resolve } = Promise.withResolvers<string>();
  const timer = setTimeout(resolve, HANDSHAKE_TIMEOUT_MS, "");
  let text = "";
  const read = async (): Promise<void> => {
    for await (const chunk of stream) {
      if (!text.includes("\n")) text += Buffer.from(chunk).toString();
      if (text.includes("\n")) resolve(text);
    }
  };
  void read()
    .catch(() => {})
    .then(() => resolve(text));
  return promise.finally(() => clearTimeout(timer));
}

/**
 * The CLI ends a slow provider with SIGKILL, which would leave the child running for ever. So a shell waits on a pipe
 * that only our death closes. Windows ends a process's children by itself.
 */
function killWithUs(child: Bun.Subprocess): void {
  const script = 'read _; kill -9 "$0"';
  const watcher = Bun.spawn(["/bin/sh", "-c", script, String(child.pid)], {
    env: {},
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  void child.exited.then(() => watcher.kill("SIGKILL"));
}
