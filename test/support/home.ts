import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { unzipSync } from "fflate";
import { version } from "../../package.json";
import { tool, VERSIONS } from "../../scripts/tools.ts";
import { platformName } from "../../src/core/platform.ts";
import { executable, HELPER, ROOT, run, scratchFolder, start, unique } from "./process.ts";

export const CLIS = ["tofu", "terraform"];

/** A user with an empty home, and nothing of this machine's environment but PATH. */
export class Home {
  path = scratchFolder();
  /** All that commands have printed, for leak searches. */
  printed = [];

  constructor(env = {}) {
    mkdirSync(this.file("tmp"));
    this.env = { HOME: this.path, TMPDIR: this.file("tmp"), PATH: process.env.PATH, CHECKPOINT_DISABLE: "1", ...env };
  }

  file(name) {
    return join(this.path, name);
  }

  write(name, content, mode = 0o644) {
    mkdirSync(dirname(this.file(name)), { recursive: true });
    writeFileSync(this.file(name), content, { mode });
    return this.file(name);
  }

  read(name) {
    return readFileSync(this.file(name), "utf8");
  }

  /** Every regular file, by its name relative to the home. */
  files() {
    const entries = readdirSync(this.path, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
    return entries.map((entry) => join(entry.parentPath, entry.name).slice(this.path.length + 1)).sort();
  }

  helper(args, { env, ...options } = {}) {
    return run([HELPER, ...args], { cwd: this.path, env: { ...this.env, ...env }, ...options });
  }

  #link(target, name) {
    mkdirSync(dirname(this.file(name)), { recursive: true });
    symlinkSync(target, this.file(name));
  }

  /** Links where `install` would copy, which is quicker. */
  withProviders() {
    for (const type of ["keenauth", "sealed"]) {
      const name = `terraform-provider-${type}`;
      this.#link(
        executable(name),
        `.terraform.d/plugins/terraform.local/local/${type}/${version}/${platformName(process)}/${name}_v${version}`,
      );
    }
    return this;
  }

  withHelper(args) {
    this.#link(HELPER, ".terraform.d/plugins/terraform-credentials-vault");
    this.write(".terraformrc", `credentials_helper "vault" {\n  args = ${JSON.stringify(args)}\n}\n`);
    return this;
  }

  /** Vendors' own providers, such as "aws", as hashicorp/NAME under both CLIs' registries. */
  async withVendors(...types) {
    for (const type of types) {
      const product = `terraform-provider-${type}`;
      for (const registry of ["registry.terraform.io", "registry.opentofu.org"]) {
        const folder = `.terraform.d/plugins/${registry}/hashicorp/${type}/${VERSIONS[product]}/${platformName(process)}`;
        this.#link(await tool(product), `${folder}/${product}_v${VERSIONS[product]}`);
      }
    }
    return this;
  }

  /** An initialised module with this text, which may use either provider. */
  async module(cli, text, { files = {}, ...options } = {}) {
    const module = new Module(this, await tool(cli), options);
    for (const [file, content] of Object.entries(files)) module.write(file, content);
    module.set(text);
    await module.must("init");
    return module;
  }

  /** An initialised copy of a folder under examples/. */
  async example(cli, name, { files = {}, ...options } = {}) {
    const module = new Module(this, await tool(cli), options);
    cpSync(join(ROOT, "examples", name), module.path, { recursive: true });
    for (const [file, content] of Object.entries(files)) module.write(file, content);
    await module.must("init");
    return module;
  }

  /** Where any of these secrets shows: in output, or in any file under this home, with saved plans unzipped. */
  leaks(secrets) {
    const places = this.printed.map((text) => ["output", Buffer.from(text)]);
    for (const name of this.files()) {
      const bytes = readFileSync(this.file(name));
      const zipped = bytes.subarray(0, 2).toString() === "PK";
      for (const content of zipped ? Object.values(unzipSync(bytes)) : [bytes]) {
        places.push([name, Buffer.from(content)]);
      }
    }
    return [...new Set(places.filter(([, bytes]) => holdsSecret(bytes, secrets)).map(([name]) => name))];
  }
}

/** Also as the CLIs escape it in JSON, and in base64 at each alignment, since private state is stored so. */
export function holdsSecret(haystack, secrets) {
  if (secrets.length === 0) throw new Error("A search for no secret proves nothing.");
  const escaped = (secret) => secret.replace(/[<>&]/g, (character) => `\\u00${character.charCodeAt(0).toString(16)}`);
  const forms = (secret) => [
    secret,
    escaped(secret),
    ...[0, 1, 2].map((skip) => btoa(secret.slice(skip)).slice(0, -4)),
  ];
  return secrets.flatMap(forms).some((form) => haystack.includes(form));
}

const REQUIRED_PROVIDERS = `terraform {
  required_providers {
    keenauth = { source = "terraform.local/local/keenauth" }
    sealed   = { source = "terraform.local/local/sealed" }
  }
}
`;

/** A block that requires these providers, for a file whose name ends in _override.tf or for a module of its own. */
export function requireVendors(...types) {
  const sourceOf = (type) => (type === "sealed" ? "terraform.local/local/sealed" : `hashicorp/${type}`);
  const lines = types.map((type) => `${type} = { source = "${sourceOf(type)}" }\n`);
  return `terraform {\nrequired_providers {\n${lines.join("")}}\n}\n`;
}

/** A root module, and a real CLI to run in it. Every run is traced into the module's folder. */
export class Module {
  constructor(home, program, { trace = true } = {}) {
    this.home = home;
    this.program = program;
    this.name = unique("module");
    this.path = home.file(this.name);
    this.env = {
      TF_CLI_ARGS: "-no-color",
      TF_INPUT: "0",
      ...(trace && { TF_LOG: "trace", TF_LOG_PATH: join(this.path, "trace.log") }),
    };
    mkdirSync(this.path);
  }

  write(name, content) {
    return this.home.write(join(this.name, name), content);
  }

  set(text) {
    const used = (line) => !line.includes("terraform.local") || text.includes(`"${line.trim().split(" ")[0]}`);
    this.write("main.tf", `${REQUIRED_PROVIDERS.split("\n").filter(used).join("\n")}${text}\n`);
    return this;
  }

  start(args, { env, ...options } = {}) {
    const started = start([this.program, ...args], {
      cwd: this.path,
      env: { ...this.home.env, ...this.env, ...env },
      ...options,
    });
    started.done.then(({ stdout, stderr }) => this.home.printed.push(stdout, stderr));
    return started;
  }

  run(...args) {
    return this.start(args).done;
  }

  async must(...args) {
    const result = await this.run(...args);
    if (result.status !== 0) {
      throw new Error(`${args.join(" ")} ended with ${result.status}:\n${result.stdout}${result.stderr}`);
    }
    return result;
  }

  /** Status 0 is no change, 2 is a change, and 1 is an error. */
  plan(...args) {
    return this.run("plan", "-detailed-exitcode", ...args);
  }

  apply(...args) {
    return this.must("apply", "-auto-approve", ...args);
  }

  destroy(...args) {
    return this.must("destroy", "-auto-approve", ...args);
  }

  state() {
    return JSON.parse(this.home.read(join(this.name, "terraform.tfstate")));
  }

  instances(type) {
    return this.state()
      .resources.filter((resource) => resource.type === type)
      .flatMap((resource) => resource.instances);
  }

  attributes(type) {
    return this.instances(type)[0]?.attributes;
  }

  output(name) {
    return this.state().outputs[name].value;
  }
}

/** A value as an HCL expression. */
export const hcl = (value) => JSON.stringify(value).replaceAll("${", "$$${").replaceAll("%{", "%%{");

export function resourceBlock(type, args, extra = "") {
  const lines = Object.entries(args).map(([name, value]) => `  ${name} = ${hcl(value)}\n`);
  return `resource "${type}" "test" {\n${lines.join("")}  ${extra}\n}\n`;
}

export const CREATE_FIRST = "lifecycle { create_before_destroy = true }";
