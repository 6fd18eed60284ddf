import { afterAll, beforeEach, expect, test } from "vitest";
import { explain, Failure } from "../../src/core/failure.ts";
import { send } from "../../src/core/http.ts";
import { deadlineIn, Retry, withRetries } from "../../src/core/retry.ts";
import { startTrace } from "../../src/core/trace.ts";

let lines;
beforeEach(() => {
  lines = [];
  startTrace((line) => lines.push(line));
});

const statuses = [503, 200];
const server = Bun.serve({
  hostname: "127.0.0.1",
  port: 0,
  fetch: () => Response.json({ token: "s3cret" }, { status: statuses.shift() }),
});
afterAll(() => server.stop(true));

test("each request gives one line, without its headers, query, body or reply", async () => {
  const route = { name: "Service", settings: {}, tls: {}, proxy: () => undefined };
  const url = new URL("/tokens?key=s3cret", server.url);
  const request = { method: "POST", url, headers: { Authorization: "s3cret" }, body: "s3cret" };
  await withRetries({ route }, { deadline: deadlineIn(60_000) }, async (attempt) => {
    const reply = await send(route, request, attempt);
    return reply.status === 200 ? reply : new Retry(new Failure("Down."));
  });
  expect(lines.map((line) => line.replace(/\d+ ms/, "N ms"))).toEqual([
    `Service: POST ${url.origin}/tokens 503 in N ms`,
    `Service: POST ${url.origin}/tokens 200 in N ms (retry 1)`,
  ]);
});

test("an unexpected error gives its frames without its message, even one that looks like frames", () => {
  explain(new TypeError("s3cret\n    at s3cret (s3cret.ts:1:1)"));
  expect(lines[0]).toBe("Unexpected error (TypeError).");
  expect(lines[1]).toMatch(/^ {2}at .*trace\.test\.ts:\d+/);
  expect(lines.join("\n")).not.toContain("s3cret");
});

test("an expected failure gives no frames", () => {
  explain(new Failure("Vault is sealed.", "Unseal it."));
  expect(lines).toEqual([]);
});
