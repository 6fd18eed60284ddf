import { crc32, inflateRawSync } from "node:zlib";
import { Failure } from "../../../core/failure.ts";
import { damaged } from "../item.ts";

const END_OF_DIRECTORY = Buffer.from("PK\x05\x06");
const STORED = 0;
const MAX_UNPACKED_MIB = 1024;

interface Entry {
  name: string;
  method: number;
  checksum: number;
  size: number;
  packed: Buffer;
}

/**
 * A zip's files by name. fflate is not used because it trusts the sizes that an archive declares and checks no
 * checksum: a damaged plan would be read in part, and a false size would let it unpack without end.
 */
export function unzip(zip: Buffer): Map<string, Buffer> {
  try {
    const entries = directory(zip);
    if (entries.reduce((total, { size }) => total + size, 0) > MAX_UNPACKED_MIB * 2 ** 20) {
      throw new Failure(`It unpacks to more than ${MAX_UNPACKED_MIB} MiB, which is the limit.`);
    }
    return new Map(entries.map((entry) => [entry.name, unpack(entry)]));
  } catch (error) {
    throw error instanceof Failure ? error : damaged();
  }
}

/** The offsets are those of PKWARE's APPNOTE, sections 4.3.7, 4.3.12 and 4.3.16. */
function directory(zip: Buffer): Entry[] {
  const end = zip.lastIndexOf(END_OF_DIRECTORY);
  let at = zip.readUInt32LE(end + 16);
  if (end < 0 || at + zip.readUInt32LE(end + 12) !== end) throw damaged();
  const entries: Entry[] = [];
  while (at < end) {
    const header = zip.readUInt32LE(at + 42);
    const data = header + 30 + zip.readUInt16LE(header + 26) + zip.readUInt16LE(header + 28);
    const nameEnd = at + 46 + zip.readUInt16LE(at + 28);
    entries.push({
      name: zip.toString("utf8", at + 46, nameEnd),
      method: zip.readUInt16LE(at + 10),
      checksum: zip.readUInt32LE(at + 16),
      size: zip.readUInt32LE(at + 24),
      packed: zip.subarray(data, data + zip.readUInt32LE(at + 20)),
    });
    at = nameEnd + zip.readUInt16LE(at + 30) + zip.readUInt16LE(at + 32);
  }
  return entries;
}

function unpack({ method, packed, size, checksum }: Entry): Buffer {
  const bytes = method === STORED ? packed : inflateRawSync(packed, { maxOutputLength: size + 1 });
  if (bytes.length !== size || crc32(bytes) !== checksum) throw damaged();
  return bytes;
}
