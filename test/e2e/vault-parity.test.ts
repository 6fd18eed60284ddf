// "Where `vault kv get` works, the helper works": in each set-up, both must work or both must fail.
import { symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { connect } from "node:net";
import { dirname } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { tool } from "../../scripts/tools.ts";
import { Home } from "../support/home.ts";
import { certificate, certificateAuthority, leafExtensions } from "../support/keys.ts";
import { mustRun, run, unique } from "../support/process.ts";
import { grants, startVault } from "../support/vault.ts";

const HOST = "app.terraform.io";
const READ = grants({ "secret/data/tf/*": ["read"] });
const DEAD = "http://127.0.0.1:1";

const files = new Home();
const file = (...texts) => files.write(unique("file"), texts.join(""));
const stops = [];
/** The address of each of Vault's TLS listeners, by the certificate that it shows. */
let at;
let vault, root, issuing, sibling, stranger, edwards, constrained, leaf, selfSigned, httpProxy;

beforeAll(async () => {
  root = await certificateAuthority({ name: "Root" });
  [issuing, sibling, stranger, edwards] = await Promise.all([
    root.subordinate("Issuing"),
    root.subordinate("Sibling"),
    certificateAuthority({ name: "Stranger" }),
    certificateAuthority({ name: "Edwards", keyType: "Ed25519" }),
  ]);
  constrained = await certificateAuthority({
    name: "Narrow",
    extensions: ["nameConstraints=critical,permitted;DNS:corp.test"],
  });
  leaf = await issuing.issue();
  selfSigned = await certificate("vault", [...leafExtensions(), "keyUsage=digitalSignature"]);
  const chain = { ...leaf, certFile: file(leaf.cert, issuing.pem) };
  const listeners = {
    chain,
    leafAlone: leaf,
    selfSigned,
    mutual: { ...chain, more: `tls_require_and_verify_client_cert = true\ntls_client_ca_file = "${root.file}"` },
    tls12: { ...chain, more: 'tls_max_version = "tls12"' },
    named: await root.issue("DNS:vault.test"),
    wildcard: await root.issue("DNS:*.corp.test"),
    commonNameOnly: await certificate("vault.test", ["basicConstraints=CA:FALSE"], root),
    forClients: await certificate("leaf", ["subjectAltName=IP:127.0.0.1", "extendedKeyUsage=clientAuth"], root),
    forEnciphering: await certificate("leaf", [...leafExtensions(), "keyUsage=keyEncipherment"], {
      ...root,
      keyType: "RSA",
    }),
    withinConstraints: await constrained.issue("DNS:vault.corp.test"),
    outsideConstraints: await constrained.issue("DNS:vault.test"),
    underEdwards: await edwards.issue(),
    RSA: await root.issue(undefined, "RSA"),
    "P-384": await root.issue(undefined, "P-384"),
    "P-521": await root.issue(undefined, "P-521"),
    Ed25519: await root.issue(undefined, "Ed25519"),
  };
  const config = `listener "unix" {\naddress = "${files.file("vault.sock")}"\n}\n`;
  vault = await startVault({ tls: false, config, listeners });
  at = vault.urls;
  stops.push(vault.stop);
  await vault.write("secret", `tf/${HOST}`, { token: "stored" });
  httpProxy = await startTunnel();
});
afterAll(() => Promise.all(stops.map((stop) => stop())));

/** A proxy that demands a password, and leads to the listener for vault.test whatever it is asked for. */
async function startTunnel() {
  const server = createServer().on("connect", (request, socket) => {
    if (request.headers["proxy-authorization"] !== `Basic ${btoa("me:p@ss")}`)
      return socket.end("HTTP/1.1 407 No\r\n\r\n");
    const upstream = connect(new URL(at.named).port, "127.0.0.1", () => socket.write("HTTP/1.1 200 OK\r\n\r\n"));
    for (const end of [socket, upstream]) end.on("error", () => {});
    socket.pipe(upstream).pipe(socket);
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  stops.push(() => server.close());
  return `127.0.0.1:${server.address().port}`;
}

/** A front end that answers as `handle` does. `pass(path)` gives Vault's own reply. */
function frontEnd(handle, tls) {
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    tls,
    fetch(request) {
      const { pathname } = new URL(request.url);
      const pass = (path = pathname) => fetch(vault.url + path, { headers: request.headers, proxy: false });
      return handle({ path: pathname, headers: request.headers, pass });
    },
  });
  stops.push(() => server.stop(true));
  return server.url.origin;
}

const redirecting = (status, to, tls) => frontEnd(({ path }) => Response.redirect(to + path, status), tls);
const demanding = (name, value) =>
  frontEnd(({ headers, pass }) => (headers.get(name) === value ? pass() : new Response("No", { status: 401 })));
const underPrefix = () =>
  frontEnd(({ path, pass }) => (path.startsWith("/a/b/v1/") ? pass(path.slice(4)) : new Response("", { status: 400 })));
const withUser = (userInfo, url) => url.replace("://", `://${userInfo}@`);
const trusting = (VAULT_ADDR, ...texts) => ({ VAULT_ADDR, VAULT_CACERT: file(...texts) });
const viaProxy = (env) => ({ ...trusting("https://vault.test:8200", root.pem), ...env });
const asClient = (cert, key) => ({
  ...trusting(at.mutual, root.pem),
  VAULT_CLIENT_CERT: file(cert),
  VAULT_CLIENT_KEY: file(key),
});
const clientWith = (keyType) => async () => {
  const { cert, key } = await root.issue("DNS:client.test", keyType);
  return asClient(cert, key);
};
const token = async (policy, fields) => ({ VAULT_TOKEN: await vault.tokenFor(policy, fields) });
const armour = (label, body) => `-----BEGIN ${label}-----\n${body}\n-----END ${label}-----\n`;
const openssl = async (...args) => (await mustRun(["openssl", ...args])).stdout;

const expired = ({ signer }) => openssl("x509", "-in", signer.certFile, "-signkey", signer.keyFile, "-days", "-1");
const named = (url, ca, VAULT_TLS_SERVER_NAME) => ({ ...trusting(url, ca.pem), VAULT_TLS_SERVER_NAME });

/** A folder as Kubernetes mounts a secret: links, through a linked folder. */
function mountedFolder() {
  const folder = unique("mounted");
  files.write(`${folder}/..2027/ca.crt`, root.pem);
  symlinkSync("..2027/ca.crt", files.file(`${folder}/ca.crt`));
  return files.file(folder);
}

const WORKING = {
  "the root CA": () => trusting(at.chain, root.pem),
  "only the issuing CA": () => trusting(at.chain, issuing.pem),
  "only the issuing CA, which the server does not send": () => trusting(at.leafAlone, issuing.pem),
  "only the server's certificate": () => trusting(at.chain, leaf.cert),
  "only the server's certificate, which it sends alone": () => trusting(at.leafAlone, leaf.cert),
  "a self-signed certificate that is no CA": () => trusting(at.selfSigned, selfSigned.cert),
  "a bundle with other CAs and repeats": () => trusting(at.chain, stranger.pem, root.pem, root.pem),
  "a bundle with another CA of the same name": async () =>
    trusting(at.chain, (await certificateAuthority({ name: "Root" })).pem, root.pem),
  "a bundle with the root both expired and renewed": async () => trusting(at.chain, await expired(root), root.pem),
  "a root of version 1, without extensions": async () => {
    const { certFile, keyFile } = root.signer;
    const request = file(await openssl("x509", "-x509toreq", "-in", certFile, "-signkey", keyFile));
    return trusting(at.chain, await openssl("x509", "-req", "-in", request, "-signkey", keyFile));
  },
  "a name within the CA's constraints": () => named(at.withinConstraints, constrained, "vault.corp.test"),
  "a bundle with a damaged certificate first": () => trusting(at.chain, armour("CERTIFICATE", "AAAA"), root.pem),
  "a bundle with a damaged certificate last": () => trusting(at.chain, root.pem, armour("CERTIFICATE", "AAAA")),
  "a bundle with a key and a request": () =>
    trusting(at.chain, leaf.key, armour("CERTIFICATE REQUEST", "AAAA"), root.pem),
  "a CA file with openssl's description": async () =>
    trusting(at.chain, await openssl("x509", "-text", "-in", root.file)),
  "the issuing CA in SSL_CERT_FILE": () => ({ VAULT_ADDR: at.chain, SSL_CERT_FILE: issuing.file }),
  "the server's certificate in SSL_CERT_FILE": () => ({ VAULT_ADDR: at.chain, SSL_CERT_FILE: leaf.certFile }),
  "a damaged certificate in SSL_CERT_FILE": () => ({
    VAULT_ADDR: at.chain,
    SSL_CERT_FILE: file(armour("CERTIFICATE", "AAAA"), root.pem),
  }),
  "a list in SSL_CERT_DIR": () => ({ VAULT_ADDR: at.chain, SSL_CERT_DIR: `/nonexistent:${mountedFolder()}` }),
  "VAULT_CAPATH, a file": () => ({ VAULT_ADDR: at.chain, VAULT_CAPATH: root.file }),
  "VAULT_CAPATH, a folder with links": () => ({ VAULT_ADDR: at.chain, VAULT_CAPATH: mountedFolder() }),
  VAULT_CACERT_BYTES: () => ({ VAULT_ADDR: at.chain, VAULT_CACERT_BYTES: issuing.pem }),
  "no verification": () => ({ VAULT_ADDR: at.named, VAULT_SKIP_VERIFY: "1" }),
  "a server name": () => named(at.named, root, "vault.test"),
  "a server name in capitals": () => named(at.named, root, "Vault.TEST"),
  "a server name with a final dot": () => named(at.named, root, "vault.test."),
  "a server name that is an IP address": () => named(at.chain, root, "127.0.0.1"),
  "a wildcard": () => named(at.wildcard, root, "vault.corp.test"),
  "TLS 1.2": () => trusting(at.tls12, root.pem),
  "an Ed25519 CA": () => trusting(at.underEdwards, edwards.pem),
  "an RSA server key": () => trusting(at.RSA, root.pem),
  "a P-384 server key": () => trusting(at["P-384"], root.pem),
  "a P-521 server key": () => trusting(at["P-521"], root.pem),
  "an Ed25519 server key": () => trusting(at.Ed25519, root.pem),

  "an RSA client key": clientWith("RSA"),
  "a P-521 client key": clientWith("P-521"),
  "an Ed25519 client key": clientWith("Ed25519"),
  "a client certificate with its issuing CA": () => asClient(leaf.cert + issuing.pem, leaf.key),
  "a client's key and chain in one file": () => asClient(...Array(2).fill(leaf.key + leaf.cert + issuing.pem)),
  "a client key as `openssl ecparam` writes it": async () =>
    asClient(
      leaf.cert + issuing.pem,
      (await openssl("ecparam", "-name", "prime256v1")) + (await openssl("ec", "-in", leaf.keyFile)),
    ),

  "an address with final slashes": () => ({ VAULT_ADDR: `${vault.url}//` }),
  "an address in capitals": () => trusting(at.chain.replace("https://127.0.0.1", "HTTPS://LOCALHOST"), root.pem),
  "an address with a query and a fragment": () => ({ VAULT_ADDR: `${vault.url}/?from=wiki#/` }),
  "an address with a prefix": () => ({ VAULT_ADDR: `${underPrefix()}/a//b/` }),
  "a unix socket": () => ({ VAULT_ADDR: `unix://${files.file("vault.sock")}` }),
  "a password in the address": () => ({
    VAULT_ADDR: withUser(
      "ann:p%40s%C3%A9:x",
      demanding("authorization", `Basic ${Buffer.from("ann:p@sé:x").toString("base64")}`),
    ),
  }),
  "a user name alone in the address": () => ({
    VAULT_ADDR: withUser("ann", demanding("authorization", `Basic ${btoa("ann:")}`)),
  }),
  "a gateway's header beside a password": () => ({
    VAULT_ADDR: withUser("ann:pw", demanding("authorization", "Bearer key")),
    VAULT_HEADERS: '{"authorization":"Bearer key"}',
  }),
  "a front end that compresses": () => ({
    VAULT_ADDR: frontEnd(
      async ({ pass }) =>
        new Response(Bun.gzipSync(await (await pass()).bytes()), { headers: { "Content-Encoding": "gzip" } }),
    ),
  }),
  "a 301 to https": () => trusting(redirecting(301, at.chain), root.pem),
  "a 302 to https": () => trusting(redirecting(302, at.chain), root.pem),
  "a 307 to https": () => trusting(redirecting(307, at.chain), root.pem),
  "a 301 to a new name": () => ({ VAULT_ADDR: redirecting(301, vault.url.replace("127.0.0.1", "localhost")) }),
  "a 301 to a gateway that wants a header": () => ({
    ...trusting(
      redirecting(
        301,
        frontEnd(({ headers, pass }) => (headers.has("x-gate") ? pass() : new Response("", { status: 401 })), {
          cert: leaf.cert,
          key: leaf.key,
        }),
      ),
      issuing.pem,
    ),
    VAULT_HEADERS: '{"X-Gate":"key"}',
  }),

  "HTTPS_PROXY with an escaped password": () => viaProxy({ HTTPS_PROXY: `http://me:p%40ss@${httpProxy}` }),
  "an address with a final dot": () =>
    viaProxy({ VAULT_ADDR: "https://vault.test.:8200", HTTPS_PROXY: `http://me:p%40ss@${httpProxy}` }),
  "https_proxy without a scheme": () => viaProxy({ https_proxy: `me:p%40ss@${httpProxy}` }),
  "VAULT_PROXY_ADDR despite NO_PROXY": () =>
    viaProxy({ VAULT_PROXY_ADDR: `http://me:p%40ss@${httpProxy}`, NO_PROXY: "*" }),
  "a dead proxy, which loopback skips": () => ({ HTTP_PROXY: DEAD, HTTPS_PROXY: DEAD, ALL_PROXY: DEAD }),

  "a token that may only read": () => token(READ, { no_default_policy: true }),
  "a token that may read only this secret": () =>
    token(grants({ [`secret/data/tf/${HOST}`]: ["read"] }), { no_default_policy: true }),
  "a token whose policy has a + for the mount": () => token(grants({ "+/data/tf/*": ["read"] })),
  "a token that is denied sys/": () => token(`${READ}\n${grants({ "sys/*": ["deny"] })}`, { no_default_policy: true }),
  "a batch token": () => token(READ, { type: "batch" }),
  "a token with one use": () => token(READ, { num_uses: 1 }),
  "a namespace, which Vault Community ignores": () => ({ VAULT_NAMESPACE: "admin/" }),
  "an empty token_helper": () => {
    const HOME = dirname(files.write(`${unique("home")}/.vault-token`, vault.token));
    return { HOME, VAULT_TOKEN: "", VAULT_CONFIG_PATH: file('token_helper = ""') };
  },
};

const FAILING = {
  "no CA": () => ({ VAULT_ADDR: at.chain }),
  "another CA": () => trusting(at.chain, stranger.pem),
  "another CA under the same root": () => trusting(at.chain, sibling.pem),
  "another certificate of the issuing CA": async () => trusting(at.chain, (await issuing.issue()).cert),
  "the root, when the server leaves out the issuing CA": () => trusting(at.leafAlone, root.pem),
  "only a damaged certificate": () => trusting(at.chain, armour("CERTIFICATE", "AAAA")),
  "an empty CA file": () => trusting(at.chain, ""),
  "a certificate for another name": () => trusting(at.named, root.pem),
  "a wildcard two levels up": () => named(at.wildcard, root, "a.b.corp.test"),
  "an expired root": async () => trusting(at.chain, await expired(root)),
  "a name outside the CA's constraints": () => named(at.outsideConstraints, constrained, "vault.test"),
  "a server certificate that is only for clients": () => trusting(at.forClients, root.pem),
  "no client certificate": () => trusting(at.mutual, root.pem),
  "a client key of another certificate": () => asClient(leaf.cert + issuing.pem, selfSigned.key),
  "an address without a scheme": () => ({ VAULT_ADDR: new URL(vault.url).host }),
  "an address that ends in /v1": () => ({ VAULT_ADDR: `${vault.url}/v1` }),
  "http for https": () => ({ VAULT_ADDR: at.chain.replace("https", "http") }),
  "https for http": () => ({ VAULT_ADDR: vault.url.replace("http", "https") }),
  "a wrong password in the address": () => ({
    VAULT_ADDR: withUser("ann:no", demanding("authorization", "Basic other")),
  }),
  "a password that another origin wants": () => ({
    VAULT_ADDR: withUser("ann:pw", redirecting(307, demanding("authorization", `Basic ${btoa("ann:pw")}`))),
  }),
  "a 301 from https to http": () =>
    trusting(redirecting(301, vault.url, { cert: leaf.cert, key: leaf.key }), issuing.pem),
  "a 301 under VAULT_DISABLE_REDIRECTS": () => ({
    VAULT_ADDR: redirecting(301, vault.url),
    VAULT_DISABLE_REDIRECTS: "1",
  }),
  "a proxy's wrong password": () => viaProxy({ HTTPS_PROXY: `http://me:no@${httpProxy}` }),
  "a dead VAULT_PROXY_ADDR, even for loopback": () => ({ VAULT_PROXY_ADDR: DEAD }),
  "no token": () => ({ VAULT_TOKEN: "" }),
  "a token for another folder": () => token(grants({ "secret/data/other/*": ["read"] })),
  "a token whose policy leaves out data/": () => token(grants({ "secret/tf/*": ["read"] })),
};

/** Each program gets a set-up of its own, since a token may have one use. */
async function runBoth(setUp) {
  const options = async () => ({ env: { ...files.env, ...vault.env, VAULT_MAX_RETRIES: "0", ...(await setUp()) } });
  const [theirs, ours] = await Promise.all([
    run([await tool("vault"), "kv", "get", "-field=token", `secret/tf/${HOST}`], await options()),
    files.helper(["--vault-path=secret/tf", "get", HOST], await options()),
  ]);
  return { theirs, ours };
}

test.each(Object.entries(WORKING))("both work with %s", async (_, setUp) => {
  const { theirs, ours } = await runBoth(setUp);
  expect(theirs.stdout, `vault: ${theirs.stderr}`).toBe("stored");
  expect(ours.stdout, `the helper: ${ours.stderr}`).toBe('{"token":"stored"}\n');
});

test.each(Object.entries(FAILING))("both fail with %s", async (_, setUp) => {
  const { theirs, ours } = await runBoth(setUp);
  expect(theirs.stdout, "vault").not.toContain("stored");
  expect(ours, "the helper").toMatchObject({ status: 1, stdout: "" });
  expect(ours.stderr, "the helper's reason").not.toContain("Unexpected error");
});

// The manual lists these two, which come from Bun's TLS library.

test("only vault accepts a server key that may not sign", async () => {
  const { theirs, ours } = await runBoth(() => trusting(at.forEnciphering, root.pem));
  expect(theirs.stdout, "vault").toBe("stored");
  expect(ours.stderr, "the helper").toContain("the TLS handshake failed");
});

test("only the helper accepts a certificate that has its name only as the common name", async () => {
  const { theirs, ours } = await runBoth(() => named(at.commonNameOnly, root, "vault.test"));
  expect(theirs.stderr, "vault").toContain("Common Name");
  expect(ours.stdout, "the helper").toContain("stored");
});
