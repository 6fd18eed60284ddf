import { mkdtempSync, rmSync, writeSync } from "node:fs";
import { createSecureServer } from "node:http2";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { connectNodeAdapter } from "@connectrpc/connect-node";
import { firstSet } from "../../../core/environment.ts";
import { errorCode, explain, Failure } from "../../../core/failure.ts";
import { startTrace } from "../../../core/trace.ts";
import { Engine } from "../../framework/engine.ts";
import type { Provider } from "../../framework/resource.ts";
import { createCertificate } from "../certificate.ts";
import { GRPCController } from "../gen/controller_pb.ts";
import { Provider as ProviderService } from "../gen/tfplugin6_pb.ts";
import { clientCertificate, handshakeLine } from "./handshake.ts";
import { providerService } from "./service.ts";

const STDIO_STREAM = "/plugin.GRPCStdio/StreamStdio";
const PARENT_CHECK_MS = 500;
const FLUSH_MS = 100;
/** The CLI cannot connect to a socket whose whole path is over 103 bytes. */
const LONGEST_SOCKET_FOLDER = 88;

/** Makes this process a provider plugin, from the handshake to the exit. */
export function serve<Context>(provider: Provider<Context>): void {
  // The runtime's own report would print an error's properties.
  process.on("uncaughtException", (error) => {
    writeSync(2, `${explain(error)}\n`);
    process.exit(1);
  });
  // The CLI copies stderr into its log. Without a log, stacks are a waste: Connect makes an error for each call.
  if (firstSet(process.env, "TF_LOG", "TF_LOG_PROVIDER")) startTrace(log);
  else Error.stackTraceLimit = 0;
  const ca = clientCertificate(process.env);
  const { env, platform, ppid: parent } = process;
  const environment = { env, platform, now: Date.now };
  const engine = new Engine(provider, environment);
  const orphaned = (): boolean => process.ppid !== parent;
  const end = async (flushMs = 0): Promise<never> => {
    await engine.close();
    if (flushMs > 0) await Bun.sleep(flushMs);
    process.exit(0);
  };

  const grpc = connectNodeAdapter({
    connect: false,
    grpcWeb: false,
    acceptCompression: [],
    // No reply is sent to Shutdown: the CLI waits only for the process to end.
    routes: (router) =>
      router
        .service(ProviderService, providerService(engine as Engine, orphaned))
        .service(GRPCController, { shutdown: () => end() }),
  });
  const { key, cert, der } = createCertificate(Date.now());
  const server = createSecureServer(
    { key, cert, ca, requestCert: true, rejectUnauthorized: true },
    (request, response) => {
      // Left open, this call keeps the CLI from closing an idle connection, so a closed one means that the CLI is gone.
      if (request.url !== STDIO_STREAM) grpc(request, response);
    },
  );

  const orphanCheck = setInterval(() => orphaned() && end(), PARENT_CHECK_MS);
  server.on("session", (session) => {
    clearInterval(orphanCheck);
    session.on("close", () => end());
  });
  // Ctrl-C reaches us too, and the CLI follows it with StopProvider.
  process.on("SIGINT", () => {});
  for (const signal of ["SIGTERM", "SIGHUP"]) process.on(signal, () => end(FLUSH_MS));

  const folder = env.PLUGIN_UNIX_SOCKET_DIR || tmpdir();
  const useTcp = platform === "win32" || Buffer.byteLength(folder) > LONGEST_SOCKET_FOLDER;
  const listener = useTcp ? { host: "127.0.0.1", port: 0 } : { path: socketPath(folder) };
  server.listen(listener, () => writeSync(1, handshakeLine(server.address() ?? "", der)));
}

/** A write fails once the CLI is gone, which must not keep a token from being revoked. */
function log(line: string): void {
  try {
    writeSync(2, `[DEBUG] ${line}\n`);
  } catch {}
}

/** In a folder that only this user can enter, and that goes when the process does. */
function socketPath(parent: string): string {
  try {
    const folder = mkdtempSync(join(parent, "plugin"));
    process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
    return join(folder, "s");
  } catch (error) {
    throw new Failure(
      `Cannot make a socket in ${parent}: ${errorCode(error)}.`,
      "Set TMPDIR to a folder that you may write to.",
    );
  }
}
