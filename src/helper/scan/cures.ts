import { basename } from "node:path";
import { CREDENTIALS_FILE } from "../cli-setup/credentials-file.ts";
import { NAME } from "../flags.ts";

export const CURES = {
  resource: "Move it to a sealed_resource or a write-only argument. Then rotate it.",
  sealed: "Give a secret argument in arguments_wo, or name the attribute in secrets. Then rotate it.",
  undelivered: "Run apply, which delivers the secret and takes it out of state.",
  deposed: "Run apply, which destroys this deposed object.",
  data: "Read it with an ephemeral resource instead. Then rotate it.",
  output: "Remove the output, and let its readers get the secret from Vault. Then rotate it.",
  variable: "Declare the variable ephemeral, and pass it to write-only arguments.",
  backend: "Give it in the backend's environment variable, and run init -reconfigure. Then rotate it.",
  configuration: "Take it out of the configuration, which a plan holds whole. Then rotate it.",
  copy: "Remove the reference that copies it. Then rotate it.",
  other: "Find what puts it there, and remove that. Then rotate it.",
  backup: "Delete this old copy once the current state is clean, and rotate what it held.",
  plan: "Delete this plan. If a new plan holds it too:",

  credentialsFile: `Run \`${NAME} import\`.`,
  credentialsBlock: `Run \`${NAME} import\`, then delete the block.`,
  strayCopy: "Delete this file, which its program does not read, and rotate what it held.",
  comment: "Delete the comment, and rotate the secret.",
  oci: 'Store it with docker-credential-vault, and replace it with docker_credentials_helper = "vault".',
  git: "Set git's credential.helper to vault, remove this entry, and sign in again.",
  netrc: "Remove this entry. For git, set credential.helper to vault and sign in again.",
  docker: 'Run docker logout, set "credsStore" to "vault", and log in again.',
  vaultToken: "Keep it short-lived and delete the file when you are done, or set a token_helper in ~/.vault.",
};

/** `import` edits only the file that `login` writes. */
export function cureForCredentialsIn(file: string): string {
  return basename(file) === CREDENTIALS_FILE ? CURES.credentialsFile : CURES.credentialsBlock;
}
