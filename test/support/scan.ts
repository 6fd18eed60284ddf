import { randomBytes } from "node:crypto";

/** A secret of no known shape. */
export const plant = () => `Z9${randomBytes(15).toString("base64url")}`;

/** Runs `scan --json`. `places` has each finding as `ADDRESS ATTRIBUTE`. */
export async function scan(home, args, options) {
  const result = await home.helper(["scan", "--json", ...args], options);
  if (result.stdout === "") throw new Error(`scan printed nothing:\n${result.stderr}`);
  const report = JSON.parse(result.stdout);
  return { ...result, ...report, places: report.findings.map(({ address, attribute }) => `${address} ${attribute}`) };
}

/** The secrets of which the text shows eight characters in a row, or all. */
export function shownIn(text, secrets) {
  const stretches = (secret) =>
    Array.from({ length: Math.max(secret.length - 7, 1) }, (_, at) => secret.slice(at, at + 8));
  return secrets.filter((secret) => stretches(secret).some((stretch) => text.includes(stretch)));
}

/** One resource of state. `marked` names its sensitive attributes. */
export function resource(address, attributes, { marked = [], ...instance } = {}) {
  const [type, name] = address.split(".");
  const sensitive_attributes = marked.map((value) => [{ type: "get_attr", value }]);
  return { mode: "managed", type, name, instances: [{ attributes, sensitive_attributes, ...instance }] };
}

export function stateOf(resources, outputs = {}) {
  return JSON.stringify({ version: 4, terraform_version: "1.11.5", serial: 1, lineage: "a", outputs, resources });
}
