export const DAY_MS = 86_400_000;

const SECONDS_PER: Record<string, number> = { ns: 1e-9, us: 1e-6, µs: 1e-6, ms: 1e-3, s: 1, m: 60, h: 3600 };
const DURATION_PART = /(\d+\.?\d*|\.\d+)(ns|us|µs|ms|s|m|h)/gy;

/** Seconds in a duration as Vault reads it: `300`, `1h30m`, `1.5h` or `2d`, but not `1d12h`. */
export function parseDuration(text: string): number | undefined {
  if (/^\d+d?$/.test(text)) return Number.parseInt(text, 10) * (text.endsWith("d") ? 86_400 : 1);
  if (text === "" || text.replace(DURATION_PART, "") !== "") return undefined;
  const parts = [...text.matchAll(DURATION_PART)];
  return parts.reduce((sum, [, count, unit = ""]) => sum + Number(count) * (SECONDS_PER[unit] ?? 0), 0);
}

/** RFC 3339 in UTC, to the second. */
export function timestamp(epochMs: number): string {
  return new Date(epochMs).toISOString().replace(/\.\d+Z$/, "Z");
}
