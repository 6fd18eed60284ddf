import { chmodSync, mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export const ROOT = join(import.meta.dirname, "../..");
export const executable = (name) => join(ROOT, "dist", name);
export const HELPER = executable("terraform-credentials-vault");

export const unique = (prefix) => `${prefix}${crypto.randomUUID().slice(0, 8)}`;

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "t"));
  // Gitea may run as another user, who must get through to its own folder.
  chmodSync(folder, 0o711);
  return folder;
}

/** Starts a command with no controlling terminal. `done` gives its status and output. */
export function start(command, { input, ...options } = {}) {
  const stdin = typeof input === "string" ? Buffer.from(input) : (input ?? "ignore");
  const child = Bun.spawn(command, { stdin, stderr: "pipe", detached: true, ...options });
  const done = Promise.all([child.stdout.text(), child.stderr.text(), child.exited]).then(
    ([stdout, stderr, status]) => ({
      status,
      stdout,
      stderr,
      // The CLIs fold long messages.
      text: `${stdout} ${stderr}`.replace(/\s+/g, " "),
    }),
  );
  return { child, done };
}

export const run = (command, options) => start(command, options).done;

export async function mustRun(command, options) {
  const result = await run(command, options);
  if (result.status !== 0) {
    throw new Error(`${command.join(" ")} ended with ${result.status}:\n${result.stdout}${result.stderr}`);
  }
  return result;
}

/** Runs a command on a pseudo-terminal. `answers` maps a prompt to what is typed when it shows. */
export async function runInTerminal(command, { answers = {}, ...options } = {}) {
  let screen = "";
  const pending = new Map(Object.entries(answers));
  const closed = Promise.withResolvers();
  const child = Bun.spawn(command, {
    ...options,
    terminal: {
      cols: 200,
      data(terminal, bytes) {
        screen += Buffer.from(bytes).toString();
        for (const [prompt, answer] of pending) {
          if (screen.includes(prompt) && pending.delete(prompt)) terminal.write(answer);
        }
      },
      exit: closed.resolve,
    },
  });
  const [status] = await Promise.all([child.exited, closed.promise]);
  child.terminal.close();
  return { status, screen };
}

/** A port below the ephemeral range, so that no outgoing connection takes it before the server does. */
export function freePort() {
  for (;;) {
    try {
      const listener = Bun.listen({
        hostname: "127.0.0.1",
        port: 10_000 + Math.floor(Math.random() * 20_000),
        socket: { data() {} },
      });
      const { port } = listener;
      listener.stop(true);
      return port;
    } catch {}
  }
}

export async function waitFor(what, condition, seconds = 90) {
  const deadline = Date.now() + seconds * 1000;
  while (Date.now() < deadline) {
    const value = await Promise.try(condition).catch(() => false);
    if (value) return value;
    await Bun.sleep(40);
  }
  throw new Error(`Gave up waiting for ${what}.`);
}

const servers = new Set();
process.on("exit", () => {
  for (const child of servers) child.kill("SIGKILL");
});

/** Starts a server that ends with the function that is returned, or with this process. */
export function startServer(command, options) {
  const child = Bun.spawn(command, { stdout: "ignore", stderr: "ignore", ...options });
  servers.add(child);
  return async () => {
    child.kill("SIGKILL");
    await child.exited;
  };
}

export const peakBytes = (child) => child.resourceUsage().maxRSS;
