import { realpathSync } from "node:fs";
import { connect, createServer } from "node:net";
import { mustRun, peakBytes, start } from "../test/support/process.ts";

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

const dropped = new Set();

/**
 * Drops a program from the page cache, once. Linux caches a file that was just written in larger pages than one that
 * is read back from disk, as every user's is, and a program starts sooner from those.
 */
export async function dropFromCache(program) {
  const path = realpathSync(Bun.which(program));
  if (process.platform !== "linux" || dropped.has(path)) return;
  dropped.add(path);
  // Only pages that have reached the disk can be dropped.
  await mustRun(["sync", path]);
  await mustRun(["dd", `if=${path}`, "iflag=nocache", "count=0"]);
}

/** Runs a command once, timed, and checks its answer. */
export async function timed(command, options, check = () => true) {
  await dropFromCache(command[0]);
  const began = performance.now();
  const { child, done } = start(command, options);
  const result = await done;
  const ms = performance.now() - began;
  if (result.status !== 0 || !(await check(result.stdout))) {
    throw new Error(`Wrong answer from ${command.join(" ")}:\n${result.text.slice(-2000)}`);
  }
  return { ms, bytes: peakBytes(child) };
}

/**
 * Runs each contender in turn, round after round, so that a busy moment hits all alike. The first is ours.
 * Prints one row for each peer.
 */
export async function compare(work, rounds, contenders) {
  const samples = Object.keys(contenders).map((name) => ({ name, runs: [] }));
  const warmUp = rounds > 3 ? 1 : 0;
  for (let round = 0; round < warmUp + rounds; round++) {
    for (const { name, runs } of samples) runs.push(await contenders[name]());
  }
  const [ours, ...peers] = samples.map(({ name, runs }) => ({
    name,
    ms: median(runs.slice(warmUp).map(({ ms }) => ms)),
    bytes: Math.max(...runs.map(({ bytes }) => bytes)),
  }));
  // A child's peak is never reported below this process's size, so under that it is only a bound.
  const floor = (await timed(["true"])).bytes * 1.02;
  const cell = ({ ms, bytes }) =>
    `${ms.toFixed(ms < 100 ? 1 : 0)} ms${bytes ? `, ${bytes > floor ? "" : "under "}${megabytes(bytes)}` : ""}`;
  if (peers.length === 0) row(work, cell(ours), "", "", "");
  for (const peer of peers) row(work, cell(ours), peer.name, cell(peer), (peer.ms / ours.ms).toFixed(2));
}

export const megabytes = (bytes) => `${(bytes / 1e6).toFixed(0)} MB`;
export const row = (...cells) => console.log(`| ${cells.join(" | ")} |`);

export function heading(title) {
  console.log(`\n### ${title}\n`);
  row("Work", "Ours", "Peer", "Peer's", "Times as fast");
  row(...Array(5).fill("---"));
}

/** The same server, this far away: each way takes half the round trip, and opening a connection takes one more. */
export async function faraway(url, roundTripMs) {
  const { hostname, port } = new URL(url);
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ host: hostname, port, noDelay: true });
    const openAt = performance.now() + roundTripMs;
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      let queue = Promise.resolve();
      const later = (action) => {
        const at = Math.max(performance.now(), openAt) + roundTripMs / 2;
        queue = queue.then(() => Bun.sleep(Math.max(0, at - performance.now()))).then(action);
      };
      from.on("data", (data) => later(() => to.write(data)));
      from.on("close", () => later(() => to.destroy())).on("error", () => {});
    }
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  return `https://127.0.0.1:${server.address().port}`;
}
