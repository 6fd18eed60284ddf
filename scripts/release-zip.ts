import { Zip, type ZipInputFile } from "fflate";

export interface Entry extends ZipInputFile {
  deflated: Uint8Array<ArrayBuffer>;
}

const DEFLATE = 8;
const UNIX = 3;
const REGULAR_FILE = 0o100000;
const MAX_COMMENT_BYTES = 0xffff;

/** Compressed apart from any zip, because a provider goes into two. */
export function entry(filename: string, content: Uint8Array<ArrayBuffer>, mode: number): Entry {
  return {
    filename,
    size: content.length,
    crc: Bun.hash.crc32(content),
    compression: DEFLATE,
    deflated: Bun.deflateSync(content, { library: "libdeflate" }),
    os: UNIX,
    attrs: (REGULAR_FILE | mode) << 16,
    // A zip records local time, so this is the same in every zone.
    mtime: new Date(2000, 0, 1),
  };
}

export async function writeZip(path: string, entries: Entry[]): Promise<void> {
  const chunks: Uint8Array[] = [];
  const zip = new Zip((error, chunk) => {
    if (error) throw error;
    chunks.push(chunk);
  });
  for (const { deflated, ...file } of entries) {
    if (Buffer.byteLength(file.comment ?? "") > MAX_COMMENT_BYTES) throw new Error(`${path}: the comment is too long.`);
    zip.add(file);
    file.ondata?.(null, deflated, true);
  }
  zip.end();
  await Bun.write(path, Buffer.concat(chunks));
}
