import { chmodSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { certificateAuthority } from "./keys.ts";
import { freePort, scratchFolder } from "./process.ts";

/**
 * A private module registry with a login, on localhost. It serves modules to the token that its login gives,
 * or to whichever `accepts` approves.
 */
export async function startRegistry({ accepts } = {}) {
  const authority = await certificateAuthority();
  const token = `registry-${crypto.randomUUID()}`;
  const module = await new Bun.Archive(
    { "main.tf": 'output "greeting" { value = "hello" }\n' },
    { compress: "gzip" },
  ).bytes();
  const port = freePort();
  const login = {
    client: "cli",
    grant_types: ["authz_code"],
    authz: "/authorize",
    token: "/token",
    ports: [port, port + 20],
  };
  const guarded = (answer) => async (request) => {
    const given = request.headers.get("authorization")?.replace("Bearer ", "");
    return (accepts ? await accepts(given) : given === token)
      ? answer()
      : new Response("Log in first.", { status: 401 });
  };
  const { cert, key } = await authority.issue();
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    tls: { cert, key },
    routes: {
      "/.well-known/terraform.json": Response.json({
        "login.v1": login,
        "modules.v1": "/modules/",
        "providers.v1": "/providers/",
      }),
      "/authorize": (request) => {
        const query = new URL(request.url).searchParams;
        return Response.redirect(`${query.get("redirect_uri")}?code=granted&state=${query.get("state")}`);
      },
      "/token": () => Response.json({ access_token: token, token_type: "bearer" }),
      "/modules/:owner/:name/:system/versions": guarded(() =>
        Response.json({ modules: [{ versions: [{ version: "1.0.0" }] }] }),
      ),
      "/modules/:owner/:name/:system/1.0.0/download": guarded(
        () => new Response(null, { status: 204, headers: { "X-Terraform-Get": "/module.tar.gz" } }),
      ),
      "/module.tar.gz": () => new Response(module),
    },
    fetch: (request) => registry.otherRoutes?.(request, guarded) ?? new Response("Not found", { status: 404 }),
  });

  // A browser that approves the login.
  const browserFolder = scratchFolder();
  for (const name of ["xdg-open", "open"]) {
    writeFileSync(
      join(browserFolder, name),
      `#!/bin/sh\ncurl -sL --retry 3 --retry-connrefused --cacert '${authority.file}' "$1" >/dev/null 2>&1 &\n`,
    );
    chmodSync(join(browserFolder, name), 0o755);
  }
  // The CLIs take a module's host for one only if it has a dot.
  const host = `127.0.0.1:${server.port}`;
  const registry = {
    host,
    token,
    source: `${host}/acme/greeting/any`,
    env: { SSL_CERT_FILE: authority.file, PATH: `${browserFolder}:${process.env.PATH}` },
    stop: () => server.stop(true),
  };
  return registry;
}
