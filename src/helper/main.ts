import { run } from "./run.ts";

const STREAMS = ["stdin", "stdout", "stderr"];
const SIGNALS = { SIGHUP: 1, SIGINT: 2, SIGTERM: 15 };

// Bun's own streams are used because loading process.stdout adds a fifth to the time of a `get`.
const status = await run(process.argv.slice(2), {
  env: process.env,
  platform: process.platform,
  arch: process.arch,
  executable: process.execPath,
  calledAs: process.argv0,
  parentPid: process.ppid,
  now: Date.now,
  stdin: () => Bun.stdin.stream(),
  stdout: (text) => Bun.write(Bun.stdout, text),
  stderr: (text) => Bun.write(Bun.stderr, text),
  isTerminal: (stream) => require("node:tty").isatty(STREAMS.indexOf(stream)),
  // Bun opens the null device in the place of a closed stream.
  discardsStdout: () => require("node:fs").fstatSync(1).isCharacterDevice() && !require("node:tty").isatty(1),
  beforeSignal(cleanUp) {
    for (const [name, number] of Object.entries(SIGNALS)) {
      process.once(name, () => cleanUp().finally(() => process.exit(128 + number)));
    }
  },
  async become(file, argv, env) {
    if (process.platform !== "win32") {
      // Bun ignores these two. That would outlive the exec, while a handler does not.
      process.on("SIGPIPE", () => {});
      process.on("SIGXFSZ", () => {});
      // If execve fails, Bun would go on to warn that it is experimental.
      process.removeAllListeners("warning");
      process.execve?.(file, argv, env);
    }
    // The console sends Ctrl-C to the command too.
    process.removeAllListeners("SIGINT");
    process.on("SIGINT", () => {});
    return Bun.spawn([file, ...argv.slice(1)], { env, stdio: ["inherit", "inherit", "inherit"] }).exited;
  },
});
process.exit(status);
