/** A machine as the CLIs name it, such as linux_amd64. */
export function platformName({ platform, arch }: { platform: string; arch: string }): string {
  return `${platform === "win32" ? "windows" : platform}_${arch === "x64" ? "amd64" : arch}`;
}
