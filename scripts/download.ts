import { createHash } from "node:crypto";
import { basename } from "node:path";
import { unzipSync } from "fflate";

/** A published file, and the `sha256sum` listing that its makers publish beside it. */
export interface Release {
  url: string;
  sumsUrl: string;
}

const TIMEOUT_MS = 10 * 60_000;

/** The program called `name` in a zip or tar.gz release, or the release itself when it is a bare file. */
export async function downloadProgram({ url, sumsUrl }: Release, name: string): Promise<Uint8Array> {
  const file = basename(url);
  const expected = publishedSum(new TextDecoder().decode(await get(sumsUrl)), file);
  if (!expected) throw new Error(`${sumsUrl} has no sum for ${file}`);
  const bytes = await get(url);
  const actual = createHash("sha256").update(bytes).digest("hex");
  if (actual !== expected) throw new Error(`${url} has the SHA-256 sum ${actual}, not the published ${expected}`);
  const program = await unpack(file, bytes, name);
  if (!program) throw new Error(`${url} does not contain ${name}`);
  return program;
}

async function get(url: string): Promise<Uint8Array> {
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    return await response.bytes();
  } catch (cause) {
    throw new Error(`cannot fetch ${url}: ${(cause as Error).message}`, { cause });
  }
}

function publishedSum(listing: string, file: string): string | undefined {
  const rows = listing.split("\n").map((line) => line.trim().split(/\s+\*?/));
  return rows.find(([, name]) => name === file)?.[0];
}

async function unpack(file: string, bytes: Uint8Array, name: string): Promise<Uint8Array | undefined> {
  // A provider's file name may end in its protocol version, such as _x5.
  const isProgram = (entry: string) => entry.replace(/_x\d(?=(\.exe)?$)/, "") === name;
  if (file.endsWith(".zip")) return Object.values(unzipSync(bytes, { filter: (entry) => isProgram(entry.name) }))[0];
  if (file.endsWith(".tar.gz")) return (await new Bun.Archive(bytes).files()).get(name)?.bytes();
  return bytes;
}
