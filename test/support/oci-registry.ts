import { join } from "node:path";
import { zipSync } from "fflate";
import { tool } from "../../scripts/tools.ts";
import { freePort, scratchFolder, startServer, waitFor } from "./process.ts";

/** A real OCI registry on loopback, under TLS and a password, that holds one OpenTofu module. */
export async function startOciRegistry(authority) {
  const folder = scratchFolder();
  const host = `127.0.0.1:${freePort()}`;
  const [username, password] = ["robot", `password-${crypto.randomUUID()}`];
  const { certFile, keyFile } = await authority.issue();
  await Bun.write(
    join(folder, "users"),
    `${username}:${await Bun.password.hash(password, { algorithm: "bcrypt", cost: 4 })}`,
  );
  const config = {
    version: "0.1",
    storage: { inmemory: {} },
    http: { addr: host, tls: { certificate: certFile, key: keyFile } },
    auth: { htpasswd: { realm: "test", path: join(folder, "users") } },
  };
  await Bun.write(join(folder, "config.yml"), JSON.stringify(config));
  const stop = startServer([await tool("docker-registry"), "serve", join(folder, "config.yml")]);

  async function call(method, path, body, type = "application/octet-stream") {
    const headers = { authorization: `Basic ${btoa(`${username}:${password}`)}`, "content-type": type };
    const options = { method, body, headers, tls: { ca: authority.pem }, proxy: false };
    const response = await fetch(new URL(path, `https://${host}/v2/acme/greeting/`), options);
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${await response.text()}`);
    return response;
  }
  async function upload(mediaType, bytes) {
    const digest = `sha256:${new Bun.CryptoHasher("sha256").update(bytes).digest("hex")}`;
    const started = await call("POST", "blobs/uploads/");
    await call("PUT", `${started.headers.get("location")}&digest=${digest}`, bytes);
    return { mediaType, digest, size: bytes.length };
  }
  await waitFor("the registry", () => call("GET", "/v2/"));
  const manifest = {
    schemaVersion: 2,
    mediaType: "application/vnd.oci.image.manifest.v1+json",
    artifactType: "application/vnd.opentofu.modulepkg",
    config: await upload("application/vnd.oci.empty.v1+json", Buffer.from("{}")),
    layers: [await upload("archive/zip", zipSync({ "main.tf": Buffer.from('output "greeting" { value = "hello" }') }))],
  };
  await call("PUT", "manifests/latest", JSON.stringify(manifest), manifest.mediaType);
  return { host, username, password, source: `oci://${host}/acme/greeting`, stop };
}
