import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync, statSync } from "node:fs";
import { createConnection } from "node:net";
import { dirname } from "node:path";
import { fromBinary } from "@bufbuild/protobuf";
import { Client, credentials, status } from "@grpc/grpc-js";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { SchemaResponseSchema } from "../../src/provider/plugin/gen/tfplugin6_pb.ts";
import { Home } from "../support/home.ts";
import { certificateAuthority } from "../support/keys.ts";
import { executable, run, waitFor } from "../support/process.ts";

const PROVIDER = executable("terraform-provider-keenauth");
let cli;
let handshake;
beforeAll(async () => {
  const authority = await certificateAuthority();
  cli = await authority.issue();
  handshake = {
    TF_PLUGIN_MAGIC_COOKIE: "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
    PLUGIN_PROTOCOL_VERSIONS: "5,6",
    PLUGIN_CLIENT_CERT: authority.pem,
  };
});

async function startPlugin(env = {}) {
  const child = Bun.spawn([PROVIDER], { env: { ...new Home().env, ...handshake, ...env } });
  onTestFinished(() => child.kill("SIGKILL"));
  const line = Buffer.from((await child.stdout.getReader().read()).value).toString();
  const [, socket, der] = /^1\|6\|unix\|(.+)\|grpc\|([\w+/]+)\n$/.exec(line);
  const pinned = Buffer.from(new X509Certificate(Buffer.from(der, "base64")).toString());

  function connect(identity) {
    const tls = credentials.createSsl(
      pinned,
      ...(identity ? [Buffer.from(identity.key), Buffer.from(identity.cert)] : []),
    );
    const client = new Client(`unix:${socket}`, tls, { "grpc.ssl_target_name_override": "localhost" });
    onTestFinished(() => client.close());
    const same = (bytes) => bytes;
    const call = (method) =>
      new Promise((resolve) =>
        client.makeUnaryRequest(method, same, same, Buffer.alloc(0), (error, reply) =>
          resolve({ code: error?.code, reply }),
        ),
      );
    return { client, call };
  }
  return { child, socket, connect };
}

const SCHEMA = "/tfplugin6.Provider/GetProviderSchema";

test("only the CLI's certificate is let in", async () => {
  // Not even one from a CA that the machine trusts.
  const trusted = await certificateAuthority();
  const stranger = await trusted.issue();
  const { socket, connect } = await startPlugin({ SSL_CERT_FILE: trusted.file, NODE_EXTRA_CA_CERTS: trusted.file });
  expect(await connect().call(SCHEMA)).toEqual({ code: status.UNAVAILABLE });
  expect(await connect(stranger).call(SCHEMA)).toEqual({ code: status.UNAVAILABLE });
  const { reply } = await connect(cli).call(SCHEMA);
  expect(Object.keys(fromBinary(SchemaResponseSchema, reply).resourceSchemas)).toEqual([
    "keenauth_directory",
    "keenauth_directory_token",
  ]);
  expect(statSync(dirname(socket)).mode & 0o777).toBe(0o700);
});

test.each([
  ["nothing", ""],
  ["HTTP/2 without TLS", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"],
  ["half a handshake", "\x16\x03\x01\x02\x00\x01"],
])("a connection that sends %s does not end it", async (_, bytes) => {
  const { socket, connect } = await startPlugin();
  await once(createConnection(socket).end(bytes).resume(), "close");
  expect((await connect(cli).call(SCHEMA)).code).toBeUndefined();
});

test.each([
  ["Shutdown", ({ call }) => call("/plugin.GRPCController/Shutdown")],
  ["a closed connection", ({ client }) => client.close()],
  ["SIGTERM", (_, child) => child.kill("SIGTERM")],
])("it ignores SIGINT, and %s ends it and removes its socket", async (_, end) => {
  const { child, socket, connect } = await startPlugin();
  const connection = connect(cli);
  child.kill("SIGINT");
  expect((await connection.call(SCHEMA)).code).toBeUndefined();
  await end(connection, child);
  expect(await child.exited).toBe(0);
  expect(existsSync(dirname(socket))).toBe(false);
});

test("it ends when its parent dies before connecting", async () => {
  const home = new Home(handshake);
  await run(["sh", "-c", '"$0" >handshake 2>&1 & until [ -s handshake ]; do sleep 0.05; done', PROVIDER], {
    cwd: home.path,
    env: home.env,
  });
  expect(home.read("handshake")).toMatch(/^1\|6\|/);
  await waitFor("the socket's removal", () => readdirSync(home.file("tmp")).length === 0, 20);
});

test.each([
  [{ TF_PLUGIN_MAGIC_COOKIE: "" }, /This is a provider/],
  [{ PLUGIN_PROTOCOL_VERSIONS: "5" }, /protocol 6/],
  [{ PLUGIN_CLIENT_CERT: "" }, /mutual TLS/],
  [{ TMPDIR: "/nonexistent" }, /TMPDIR/],
])("with %j it refuses to start", async (env, cause) => {
  expect(await run([PROVIDER], { env: { ...handshake, ...env } })).toMatchObject({
    status: 1,
    stdout: "",
    stderr: expect.stringMatching(cause),
  });
});
