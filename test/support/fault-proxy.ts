import { createServer } from "node:http";
import { freePort } from "./process.ts";

const JSON_TYPE = { "content-type": "application/json" };
const PAGE = "<html><body>Please sign in.</body></html>";

const refusal = (status) => (call) =>
  call.answer(status, JSON.stringify({ errors: ["injected"], message: "injected" }), JSON_TYPE);
const afterActing = (fault) => async (call) => fault(call, await call.forward());
const page = (status) => (call) => call.answer(status, PAGE, { "content-type": "text/html" });
const reset = (call) => call.response.socket.destroy();

/** What can happen to one request. A fault reaches the real server only if it calls `forward`. */
export const FAULTS = {
  // The proxy stops listening beforehand. A request that slips in is dropped.
  refusal: reset,
  "reset before the server acts": reset,
  "reset after the server acts": afterActing(reset),
  hang: afterActing((call) => call.isCurrent() && call.proxy.onHang()),
  401: refusal(401),
  403: refusal(403),
  429: refusal(429),
  "500 after the server acts": afterActing(refusal(500)),
  "HTML 200": page(200),
  "HTML 200 after the server acts": afterActing(page(200)),
  "HTML 404": page(404),
  "cut-off JSON": afterActing((call, real) =>
    call.answer(real.status === 204 ? 200 : real.status, real.body.slice(0, -3) || "{", JSON_TYPE),
  ),
  "endless body": afterActing(({ response }) => {
    const chunk = Buffer.alloc(2 ** 20, " ");
    const more = () => response.destroyed || response.write(chunk, (error) => error || setImmediate(more));
    response.writeHead(200, JSON_TYPE);
    more();
  }),
  "307 to another origin": async (call) =>
    call.answer(307, "", { location: (await call.proxy.elsewhere()).url + call.url }),
  "302 to a sign-in page": async (call) =>
    call.answer(302, "", { location: `${(await call.proxy.elsewhere()).url}/sign-in` }),
  "error that echoes secrets": afterActing((call, real) => {
    const echo = `Failed on ${JSON.stringify(call.headers).replace(/"(accept|user-agent|host|co|x-vault-r)[^,]*,/g, "")} ${call.body} ${real.body}`;
    call.answer(
      500,
      JSON.stringify({ errors: [echo], message: echo, error: { code: echo, message: echo } }),
      JSON_TYPE,
    );
  }),
};

/** A proxy on loopback that logs each request, and fails those that it is told to. */
export async function startProxy(target, { delayMs = 0 } = {}) {
  const port = freePort();
  let plan;
  let other;
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request;
    const body = Buffer.concat(await Array.fromAsync(request)).toString();
    const entry = { method, url, headers, body, reply: "" };
    const index = proxy.log.push(entry) - 1;
    const planAtArrival = plan;
    const call = {
      ...entry,
      proxy,
      response,
      /** False once the proxy has been healed, or told of another fault. */
      isCurrent: () => plan === planAtArrival,
      async forward() {
        const { host, connection, "content-length": length, ...passed } = headers;
        const real = await fetch(target + url, {
          method,
          headers: passed,
          body: body || undefined,
          redirect: "manual",
          proxy: false,
        });
        entry.reply = await real.text();
        const kept = [...real.headers].filter(([name]) => /^(x-|content-type|date|retry-after|location)/.test(name));
        return { status: real.status, body: entry.reply, headers: Object.fromEntries(kept) };
      },
      answer(status, text, replyHeaders) {
        const refuseNext = plan?.fault === FAULTS.refusal && index + 1 === plan.at;
        if (refuseNext) server.close();
        response
          .writeHead(status, { ...replyHeaders, ...(plan?.fault === FAULTS.refusal && { connection: "close" }) })
          .end(text);
      },
      async pass() {
        if (delayMs) await Bun.sleep(delayMs);
        const real = await call.forward();
        call.answer(real.status, real.body, real.headers);
      },
    };
    if (!plan?.hits(entry, index)) return call.pass();
    proxy.injected++;
    await plan.fault(call);
  });
  server.on("connection", () => proxy.connections++);
  const listen = () => new Promise((resolve) => server.listen(port, "127.0.0.1", resolve));
  const shut = () => {
    server.closeAllConnections();
    return new Promise((resolve) => server.close(resolve));
  };

  const proxy = {
    url: `http://127.0.0.1:${port}`,
    log: [],
    connections: 0,
    injected: 0,
    onHang() {},
    lines: () => proxy.log.map(({ method, url }) => `${method} ${url}`),
    /** Another origin that leads to the same server. */
    async elsewhere() {
      other ??= startProxy(target);
      return other;
    },
    /** Fails the request of this number, counted from now. With `lasting`, all later ones fail too. */
    async failAt(number, fault, { lasting = false } = {}) {
      const at = proxy.log.length + number;
      plan = { at, fault, hits: (_, index) => index === at || (lasting && index > at) };
      if (fault === FAULTS.refusal && number === 0) {
        proxy.injected++;
        await shut();
      }
    },
    /** Fails every request whose "METHOD /path" matches, or only the first few. */
    failWhen(pattern, fault, times = Number.POSITIVE_INFINITY) {
      plan = { fault, hits: ({ method, url }) => pattern.test(`${method} ${url}`) && times-- > 0 };
    },
    async heal() {
      plan = undefined;
      if (!server.listening) await listen();
    },
    async stop() {
      await shut();
      await (await other)?.stop();
    },
  };
  await listen();
  return proxy;
}
