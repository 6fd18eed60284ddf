import { existsSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { type Environment, homeOf } from "../../../core/environment.ts";
import { readText } from "../../../core/files.ts";
import { Block, type HclValue, parseHcl } from "../../../core/hcl.ts";
import { configOverride, withoutOverride } from "../../cli-setup/override.ts";
import { bothPlaces, namesIn } from "../../cli-setup/places.ts";
import { CURES, cureForCredentialsIn } from "../cures.ts";
import { damaged, type Item, type Source } from "../item.ts";

type Reader = (text: string) => Item[];

/** What an error calls the file, whose name the report gives. */
const SUBJECT = "It";
const CLI_FILE = /^[.#]*(?:terraform|tofu)\.?rc(?![a-z])|\.tfrc(?![a-z])/;
/** What follows a file's name in the name of a copy: `.bak`, `~`, `-2024` or ` copy`. */
const COPY_SUFFIX = /^[^A-Za-z]/;
/** An editor's swap file or an encrypted copy, which holds no text that could be parsed. */
const NOT_TEXT = /\.(?:sw[a-p]|gpg|asc|age|lock)$/;

/** The files in which a person's programs keep credentials, and the copies that lie beside them. */
export function homeSources(environment: Environment): Source[] {
  const { env } = environment;
  const home = homeOf(environment);
  const xdg = env.XDG_CONFIG_HOME || join(home, ".config");
  const places = bothPlaces(environment);
  const sources = new Map<string, Source>();

  function add(path: string, reader: Reader, inUse: boolean): void {
    const file = resolve(path);
    if (sources.has(file) || !existsSync(file) || !statSync(file).isFile()) return;
    const read: Source["read"] = async () => ({
      items: reader(await readText(file, "credentials")),
      cure: inUse ? undefined : CURES.strayCopy,
    });
    sources.set(file, { file, read });
  }

  function addCopies(folder: string, reader: Reader, isCopy: (name: string) => boolean): void {
    try {
      const copies = namesIn(folder).filter((name) => isCopy(name) && !NOT_TEXT.test(name));
      for (const name of copies) add(join(folder, name), reader, false);
    } catch (error) {
      sources.set(folder, { file: folder, read: () => Promise.reject(error) });
    }
  }

  // What the variable hides is read again as soon as it is unset.
  const usual = bothPlaces(withoutOverride(environment));
  for (const file of [...places, ...usual].flatMap(({ configFiles }) => configFiles)) {
    add(file, readCliConfiguration(cureForCredentialsIn(file)), true);
  }
  const override = configOverride(environment)?.value;
  const cliFolders = [
    home,
    resolve(),
    join(xdg, "opentofu"),
    ...places.flatMap(({ configFolder }) => [configFolder, dirname(configFolder)]),
  ];
  for (const folder of new Set(cliFolders)) {
    addCopies(folder, readCliConfiguration(CURES.strayCopy), (name) => CLI_FILE.test(name));
  }

  const others: [path: string | undefined, reader: Reader][] = [
    [override, readCliConfiguration(CURES.credentialsBlock)],
    [join(home, ".git-credentials"), readGitCredentials],
    [join(xdg, "git", "credentials"), readGitCredentials],
    [env.NETRC, readNetrc],
    [join(home, ".netrc"), readNetrc],
    [join(home, "_netrc"), readNetrc],
    [env.DOCKER_CONFIG && join(env.DOCKER_CONFIG, "config.json"), readDockerConfiguration],
    [join(home, ".docker", "config.json"), readDockerConfiguration],
    [join(xdg, "containers", "auth.json"), readDockerConfiguration],
    [env.XDG_RUNTIME_DIR && join(env.XDG_RUNTIME_DIR, "containers", "auth.json"), readDockerConfiguration],
    [join(home, ".vault-token"), readVaultToken],
  ];
  for (const [path, reader] of others) {
    if (!path) continue;
    const original = basename(path);
    add(path, reader, true);
    addCopies(
      dirname(path),
      reader,
      (name) => name.startsWith(original) && COPY_SUFFIX.test(name.slice(original.length)),
    );
  }
  return [...sources.values()];
}

function credential(address: string, attribute: string, value: unknown, cure: string): Item {
  const reportAs = value === "" || value === "null" ? undefined : { attribute, reason: "stored in plain text" };
  return { address, value: { [attribute]: value }, marks: reportAs && { [attribute]: true }, reportAs, cure };
}

/** A token that was commented out is still on the disk. */
function comments(text: string): Item {
  const comment = text.match(/(?<!\S)(?:(?:#|\/\/).*|\/\*[\s\S]*?(?:\*\/|$))/g)?.join("\n");
  return { address: "(comment)", value: { text: comment }, cure: CURES.comment };
}

function plain(value: HclValue): unknown {
  if (value instanceof Block) return value.entries.map(([name, inner]) => ({ [name]: plain(inner) }));
  return Array.isArray(value) ? value.map(plain) : value;
}

/** The attributes of each block of this type, as in `TYPE "HOST" { NAME = VALUE }`. */
function hostAttributes(root: Block, type: string): { host: string; name: string; value: unknown }[] {
  return root
    .blocks(type)
    .flatMap((hosts) =>
      [...new Set(hosts.entries.map(([host]) => host))].flatMap((host) =>
        hosts
          .blocks(host)
          .flatMap(({ entries }) => entries.map(([name, value]) => ({ host, name, value: plain(value) }))),
      ),
    );
}

/** Whatever else a file holds is judged by name and shape, as a proxy's URL is. */
function otherSettings(root: Block, known: string[]): Item[] {
  const others = root.entries.filter(([name]) => !known.includes(name));
  return others.map(([name, value]) => ({ address: name, name, value: { value: plain(value) }, cure: CURES.other }));
}

const readCliConfiguration =
  (cure: string): Reader =>
  (text) => {
    const root = parseHcl(text, SUBJECT);
    return [
      ...hostAttributes(root, "credentials").map(({ host, name, value }) =>
        name === "token" ? credential(host, name, value, cure) : { address: host, value: { [name]: value }, cure },
      ),
      ...hostAttributes(root, "oci_credentials")
        .filter(({ name }) => /^(?:password|access_token|refresh_token)$/.test(name))
        .map(({ host, name, value }) => credential(host, name, value, CURES.oci)),
      ...otherSettings(root, ["credentials", "oci_credentials"]),
      comments(text),
    ];
  };

function readDockerConfiguration(text: string): Item[] {
  const root = parseHcl(text, SUBJECT);
  return [
    ...hostAttributes(root, "auths")
      .filter(({ name }) => /^(?:auth|password|identitytoken|registrytoken)$/i.test(name))
      .map(({ host, name, value }) => credential(host, name, value, CURES.docker)),
    ...otherSettings(root, ["auths"]),
  ];
}

/** One URL a line. A token may stand in the place of the user's name, so neither is ever shown. */
function readGitCredentials(text: string): Item[] {
  const lines = text.split(/[\r\n]+/).map((line) => line.trim());
  return lines.filter(Boolean).flatMap((line) => {
    const [, user = "", password, host] = /^#?\s*[\w+.-]+:\/\/([^:]*)(?::(.*))?@([^@/\s]*)[^@]*$/.exec(line) ?? [];
    if (host === undefined) {
      if (!/^#|^[\w+.-]+:\/\/[\w.-]+(?::\d+)?(?:\/|$)/.test(line)) throw damaged();
      return [comments(line)];
    }
    const secret = !password || password === "x-oauth-basic" ? user : password;
    return [credential(host, "password", secret, CURES.git)];
  });
}

/** An entry that was commented out counts too. Other comments are not read as keywords. */
function readNetrc(text: string): Item[] {
  const items = [comments(text)];
  const words = text
    .replace(/^[ \t]*#(?!.*\b(?:machine|login)\b).*/gm, "")
    .matchAll(/(?<!\S)(?:(default)(?!\S)|(machine|login|password|account)\s+(?:"((?:[^"\\]|\\.)*)"|(\S+)))/gi);
  let machine = "default";
  for (const [, isDefault, keyword = "", quoted, bare] of words) {
    const value = quoted ?? bare ?? "";
    const name = keyword.toLowerCase();
    if (isDefault) machine = "default";
    else if (name === "machine") machine = value;
    else if (name === "login") items.push({ address: machine, value: { login: value }, cure: CURES.netrc });
    else items.push(credential(machine, name, value, CURES.netrc));
  }
  return items;
}

function readVaultToken(text: string): Item[] {
  const token = text.trim();
  // A file of a similar name may be a token helper's script.
  if (/\s/.test(token)) return [{ address: "Vault", value: { text }, cure: CURES.vaultToken }];
  return [credential("Vault", "token", token, CURES.vaultToken)];
}
