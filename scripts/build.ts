import { join } from "node:path";
import type { BunPlugin } from "bun";

const root = join(import.meta.dir, "..");

export const EXECUTABLES = {
  "terraform-credentials-vault": "src/helper/main.ts",
  "terraform-provider-keenauth": "src/provider/keenauth/main.ts",
  "terraform-provider-sealed": "src/provider/sealed/main.ts",
};

export type Executable = keyof typeof EXECUTABLES;

/**
 * We give node-vault its transport, logger and commands, so it never uses the modules that it loads for those.
 * Left in, they double the time of a `get`. A resolve hook cannot keep a built-in module out; this can.
 */
const slimNodeVault: BunPlugin = {
  name: "slim node-vault",
  setup(build) {
    const unused = {
      axios: "{}",
      https: "{}",
      mustache: "{}",
      "./commands.js": "{}",
      debug: "(() => {})",
      events: "class {}",
    };
    build.onLoad({ filter: /node-vault[/\\]src[/\\]index\.js$/ }, async ({ path }) => {
      let contents = await Bun.file(path).text();
      for (const [name, stub] of Object.entries(unused)) {
        if (!contents.includes(`require('${name}')`))
          throw new Error(`node-vault no longer loads ${name}. Update this list.`);
        contents = contents.replace(`require('${name}')`, stub);
      }
      return { contents, loader: "js" };
    });
  },
};

/** Another platform's Bun. Only bytecode can be built for it; this machine's build is compiled ahead of time. */
export interface CrossTarget {
  target: Bun.Build.CompileTarget;
  executablePath: string;
}

export async function build(name: Executable, folder: string, cross?: CrossTarget): Promise<Bun.BuildOutput> {
  // Bun's published types lag behind its experimental options.
  const experimental = { aot: !cross, trim: { locales: ["en"] }, disallowCodeGenerationFromStrings: "strict" };
  return Bun.build({
    entrypoints: [join(root, EXECUTABLES[name])],
    plugins: [slimNodeVault],
    format: "esm",
    splitting: true,
    bytecode: Boolean(cross),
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
  const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(EXECUTABLES);
  for (const name of names) await build(name as Executable, join(root, "dist"));
}
