import { join } from "node:path";
import type { BunPlugin } from "bun";
import { writeAtomically } from "../src/helper/cli-setup/write-atomically.ts";

const root = join(import.meta.dir, "..");

export const EXECUTABLES = {
  "terraform-credentials-vault": "src/helper/main.ts",
  "terraform-provider-keenauth": "src/provider/keenauth/main.ts",
  "terraform-provider-sealed": "src/provider/sealed/main.ts",
};

export type Executable = keyof typeof EXECUTABLES;

/** Edits to dependencies as they are bundled. None changes what they do for us. */
const EDITS: [file: RegExp, replacements: Record<string, string>][] = [
  [
    /node-vault.src.index\.js$/,
    {
      // node-vault gets its transport and logger from us. Loading its own would double the time of a `get`.
      "require('axios')": "{}",
      "require('https')": "{}",
      "require('debug')": "(() => {})",
      // It emits events only from its renewal timers, which we never start.
      "require('events')": "class {}",
      // Its commands, with their templates and schemas, stay. They load when a client needs them, and a `get` does not.
      "require('./commands.js')": "undefined",
      "require('mustache')": "undefined",
      "require('tv4')": "undefined",
      "|| originalCommands": "|| require('./commands.js')",
      "|| originalMustache": "|| require('mustache')",
      "|| originalTv4": "|| require('tv4')",
    },
  ],
  // Plugins speak HTTP/2 without compression, and these modules would add a tenth to a provider's start.
  [
    /connect-node.dist.esm.node-universal-client\.js$/,
    {
      'import * as http from "node:http"': "const http = {}",
      'import * as https from "node:https"': "const https = {}",
    },
  ],
  [
    /connect-node.dist.esm.compression\.js$/,
    {
      'import * as zlib from "node:zlib"': "const zlib = {}",
      'import { promisify } from "node:util"': "const promisify = () => {}",
    },
  ],
  // protobuf passes globalThis around, which would stop Bun from trimming any of its parts, such as FFI.
  [/protobuf.dist.esm.wire.text-encoding\.js$/, { "= globalThis;": "= { TextEncoder, TextDecoder };" }],
];

const editDependencies: BunPlugin = {
  name: "edit dependencies",
  setup(build) {
    for (const [filter, replacements] of EDITS) {
      build.onLoad({ filter }, async ({ path }) => {
        let contents = await Bun.file(path).text();
        for (const [from, to] of Object.entries(replacements)) {
          if (!contents.includes(from)) throw new Error(`${path} no longer holds ${from}. Update EDITS.`);
          contents = contents.replace(from, to);
        }
        return { contents, loader: "js" };
      });
    }
  },
};

/** Parts of Bun that we never use, though Bun cannot prove that. Size matters: the CLIs hash a provider on each run. */
const UNUSED_PARTS =
  `interpreter native-code native-addons ffi bundler macros plugin inspector profiler shell worker node-vm
  webassembly image archive sqlite sql redis s3 html-rewriter http3 websocket serve udp password secrets temporal intl
  fs-router yaml toml xml json5 jsonc jsonl`.split(/\s+/);

/** Another platform's Bun. Only bytecode can be built for it; this machine's build is compiled ahead of time. */
export interface CrossTarget {
  target: Bun.Build.CompileTarget;
  executablePath: string;
}

export async function build(name: Executable, folder: string, cross?: CrossTarget): Promise<Bun.BuildOutput> {
  // Bun's published types lag behind its experimental options.
  const experimental = {
    disallowCodeGenerationFromStrings: "strict",
    ...(cross
      ? { trim: { locales: ["en"] } }
      : { aot: true, functionSource: false, trim: { locales: ["en"], remove: UNUSED_PARTS } }),
  };
  return Bun.build({
    entrypoints: [join(root, EXECUTABLES[name])],
    plugins: [editDependencies],
    format: "esm",
    bytecode: Boolean(cross),
    // Stack frames name source files by themselves only when compiled ahead of time.
    sourcemap: cross ? "linked" : "none",
    metafile: true,
    compile: {
      outfile: join(folder, name),
      // A checked-out repository must not be able to set variables or run code.
      autoloadDotenv: false,
      autoloadBunfig: false,
      ...experimental,
      ...cross,
    },
  });
}

if (import.meta.main) {
  const dist = join(root, "dist");
  // An argument narrows the build to the executables whose names hold it.
  for (const name of Object.keys(EXECUTABLES).filter((name) => name.includes(process.argv[2] ?? ""))) {
    const { outputs } = await build(name as Executable, dist);
    // Bun writes the file in pieces, which Linux caches in small pages. Written whole, it starts a fifth sooner.
    const path = outputs[0]?.path ?? "";
    await writeAtomically(path, await Bun.file(path).bytes(), 0o755);
  }
}
