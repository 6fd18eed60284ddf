import type { Setting } from "./environment.ts";
import { errorCode, Failure } from "./failure.ts";
import { readText, shownPath } from "./files.ts";

type Kind = "CERTIFICATE" | "PRIVATE KEY";

export interface PemBlock {
  label: string;
  /** The block as a TLS library expects it, whatever line ends, indents and stray spaces it was saved with. */
  text: string;
}

export function pemBlocks(text: string): PemBlock[] {
  return [...text.matchAll(/-----BEGIN ([A-Z0-9 ]+)-----([^-]*(?:-(?!----)[^-]*)*)-----END \1-----/g)].map(
    ([, label = "", body = ""]) => {
      // Only the old form of an encrypted key has headers.
      const headers = body.match(/^[ \t]{0,80}[\w-]+:.*/gm)?.map((header) => header.trim()) ?? [];
      const lines = body.replace(/^[ \t]{0,80}[\w-]+:.*|\s/gm, "").match(/.{1,64}/g) ?? [];
      const content = headers.length > 0 ? [...headers, "", ...lines] : lines;
      return { label, text: [`-----BEGIN ${label}-----`, ...content, `-----END ${label}-----\n`].join("\n") };
    },
  );
}

/** The blocks of one kind, such as every CERTIFICATE. `source` names the setting that the text came from. */
export function pemOf(kind: Kind, text: string, source: string): string[] {
  const blocks = pemBlocks(text).filter(({ label }) => label.endsWith(kind));
  if (blocks.length === 0) {
    throw new Failure(`${source} holds no PEM ${kind.toLowerCase()}.`, "Check that it is the right file.");
  }
  return blocks.map((block) => block.text);
}

/** The blocks of one kind in the file that a setting names. */
export async function readPem(kind: Kind, { name, value: path }: Setting): Promise<string[]> {
  if (path.includes("-----BEGIN")) {
    throw new Failure(`${name} takes the path of a file, not PEM text.`, "Save the text in a file, and give its path.");
  }
  return pemOf(kind, await readText(path, name), `${path} (${name})`);
}

/** The certificates in every file under a folder, at any depth. Go's walk of a folder also takes a single file. */
export async function readCaPath(setting: Setting): Promise<string[]> {
  const { name, value: folder } = setting;
  if (await Bun.file(folder).exists()) return readPem("CERTIFICATE", setting);
  let paths: string[];
  try {
    paths = await Array.fromAsync(
      new Bun.Glob("**").scan({ cwd: folder, absolute: true, dot: true, followSymlinks: true }),
    );
  } catch (error) {
    throw new Failure(`Cannot read the folder ${shownPath(folder)} (${name}): ${errorCode(error)}.`, "Check the path.");
  }
  const texts = await Promise.all(paths.map((path) => readText(path, name)));
  return pemOf("CERTIFICATE", texts.join("\n"), `${folder} (${name})`);
}
