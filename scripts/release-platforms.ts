import { createHash } from "node:crypto";
import { join } from "node:path";
import { $ } from "bun";
import lock from "../package-lock.json";
import type { CrossTarget } from "./build.ts";

/** Bun's name for each platform, under the name that the CLIs use. They have none for musl, so that ending is ours. */
export const PLATFORMS = {
  linux_amd64: "linux-x64",
  linux_arm64: "linux-aarch64",
  linux_amd64_musl: "linux-x64-musl",
  linux_arm64_musl: "linux-aarch64-musl",
  darwin_amd64: "darwin-x64",
  darwin_arm64: "darwin-aarch64",
  windows_amd64: "windows-x64",
  windows_arm64: "windows-aarch64",
} as const;

export type Platform = keyof typeof PLATFORMS;

export const executableSuffix = (platform: Platform): string => (platform.startsWith("windows") ? ".exe" : "");

export function hostPlatform(): string {
  const { header } = process.report.getReport() as { header: { glibcVersionRuntime?: string } };
  const musl = process.platform === "linux" && !header.glibcVersionRuntime;
  const os = process.platform === "win32" ? "windows" : process.platform;
  return `${os}_${process.arch === "x64" ? "amd64" : process.arch}${musl ? "_musl" : ""}`;
}

/** Puts a platform's Bun into `folder`. npm installs only the host's, and Bun's own download is not pinned. */
export async function fetchBun(platform: Platform, folder: string, { packages } = lock): Promise<CrossTarget> {
  const target = `bun-${PLATFORMS[platform]}` as const;
  const { version, integrity } = packages[`node_modules/@oven/${target}`];
  const spec = `@oven/${target}@${version}`;
  const packed = await $`npm pack ${spec} --pack-destination ${folder} --prefer-offline --loglevel=error`.text();
  const tarball = await Bun.file(join(folder, packed.trim())).bytes();
  const actual = `sha512-${createHash("sha512").update(tarball).digest("base64")}`;
  if (actual !== integrity) throw new Error(`${spec} is ${actual}, but package-lock.json records ${integrity}.`);
  await new Bun.Archive(tarball).extract(folder);
  return { target, executablePath: join(folder, "package", "bin", `bun${executableSuffix(platform)}`) };
}
