import { type Environment, firstSet } from "../../core/environment.ts";

/** The variable that makes a CLI read one file and no other. */
export function configOverride({ env }: Environment): { name: string; value: string } | undefined {
  return firstSet(env, "TF_CLI_CONFIG_FILE", "TERRAFORM_CONFIG");
}

/** The same process, as it would be without that variable. */
export function withoutOverride<Process extends Environment>(environment: Process): Process {
  return { ...environment, env: { ...environment.env, TF_CLI_CONFIG_FILE: "", TERRAFORM_CONFIG: "" } };
}
