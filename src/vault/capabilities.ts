import * as v from "valibot";
import type { Vault } from "./client.ts";

export type Need = [capability: string, path: string];

const granted = v.object({ data: v.record(v.string(), v.array(v.string())) });

/** Asks once about these paths. The function that it gives puts what the policy lacks into words, or gives "". */
export async function readCapabilities(vault: Vault, paths: string[]): Promise<(needs: Need[]) => string> {
  const reply = await vault.write("sys/capabilities-self", { paths }, { repeatable: true });
  const { data } = reply.body(granted);
  return (needs) =>
    needs
      .filter(([capability, path]) => !data[path]?.some((held) => held === capability || held === "root"))
      .map(([capability, path]) => `"${capability}" on ${path}`)
      .join(" and ");
}
