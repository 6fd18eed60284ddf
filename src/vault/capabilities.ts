import * as v from "valibot";
import type { Vault } from "./client.ts";

export type Need = [capability: string, path: string];

const granted = v.object({ data: v.record(v.string(), v.array(v.string())) });

/**
 * Asks Vault, in one request, what the token may do on these paths. The function that is returned takes a list of needs
 * and names those that are not met, as in `"read" on a/b`. It gives "" if all are met.
 */
export async function readCapabilities(vault: Vault, paths: string[]): Promise<(needs: Need[]) => string> {
  const reply = await vault.write("sys/capabilities-self", { paths }, { repeatable: true });
  const { data } = reply.body(granted);
  return (needs) =>
    needs
      .filter(([capability, path]) => !data[path]?.some((held) => held === capability || held === "root"))
      .map(([capability, path]) => `"${capability}" on ${path}`)
      .join(" and ");
}
