import { Failure } from "../core/failure.ts";

/** Tokens of Vault, OpenBao, HCP Terraform, GitLab and GitHub, and JWTs. No name that a person chooses looks like one. */
const TOKEN_SHAPE =
  /(?:^|,)\s*(?:hv[sbr]\.[\w-]{24}|[sb]\.[^\W_]{24}|\w{14}\.atlasv1\.|gl(?:pat|dt|rt|ptt)-[\w-]{20}|gh[a-z]_\w{36}|github_pat_|eyJ[\w-]+\.eyJ)/;

/** Hosts, paths and names are printed, recorded and sent to Vault's audit log, so a token must not pass for one. */
export function refuseToken(value: string, subject: string): void {
  // The CLIs pass hosts in lower case, and these tokens have capitals.
  if (value === value.toLowerCase() || !TOKEN_SHAPE.test(value)) return;
  throw new Failure(`${subject} looks like a token, so it was not used.`, "Give a name there, and never a secret.");
}
