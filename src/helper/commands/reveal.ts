import type { KeyObject } from "node:crypto";
import { explain, Failure } from "../../core/failure.ts";
import { readUpTo } from "../../core/files.ts";
import { readPem } from "../../core/pem.ts";
import { CIPHERTEXT, decrypt, parsePrivateKey } from "../../core/rsa.ts";
import { Secret } from "../../core/secret.ts";
import { Vault } from "../../vault/client.ts";
import { unwrap, WRAP_PATH, wrapOrigin } from "../../vault/wrapping.ts";
import { withInstalledSettings } from "../cli-setup/configuration.ts";
import { NAME, SETTINGS } from "../flags.ts";
import type { Io } from "../io.ts";
import { askSecretly } from "../terminal.ts";
import { defineCommand, type Invocation } from "./command.ts";

const MAX_INPUT_BYTES = 2 * 2 ** 20;
const WRAPPING_TOKEN = /^(hv)?s\.[\w.-]+$/;

export const reveal = defineCommand({
  meta: { description: "Print the token in the ciphertext or wrapping token on stdin" },
  args: { key: { valueHint: "FILE", description: "The RSA private key, in PEM." }, ...SETTINGS },
  async run(invocation) {
    const { flags, io, screen } = invocation;
    if (!flags.key) {
      throw new Failure(`reveal needs the private key, as in: tofu output -raw NAME | ${NAME} reveal --key key.pem`);
    }
    if (io.isTerminal("stdin")) {
      await io.stderr("Paste the ciphertext or wrapping token, then press Enter and Ctrl-D.\n");
    }
    const bytes = await readUpTo(io.stdin(), MAX_INPUT_BYTES);
    // Mail folds lines, and `tofu output` without -raw adds quotes.
    const input = new TextDecoder().decode(bytes).replace(/[\s"]/g, "");
    const wrapped = WRAPPING_TOKEN.test(input);
    if (!wrapped && !CIPHERTEXT.test(input)) {
      throw new Failure(
        "The input is neither an encrypted_token nor a wrapping_token.",
        "Pipe in `tofu output -raw NAME`.",
      );
    }
    const key = await loadKey(flags.key, io);
    const show = async (ciphertext: string): Promise<void> =>
      screen.print((await decrypt(key, ciphertext)).reveal()).catch(() => {
        throw new Failure("The token could not be written to stdout.", "Check the command that reads it.");
      });
    await (wrapped ? openWrap(new Secret(input), show, invocation) : show(input));
    return 0;
  },
});

async function loadKey(path: string, io: Io): Promise<KeyObject> {
  const [pem = ""] = await readPem("PRIVATE KEY", { name: "--key", value: path });
  if (!/BEGIN ENCRYPTED|Proc-Type: 4,ENCRYPTED/.test(pem)) return parsePrivateKey(pem);
  const passphrase = await askSecretly(io, "Passphrase for the key: ");
  if (!passphrase) {
    throw new Failure(`${path} needs a passphrase, and there is no terminal to ask on.`, "Run reveal in a terminal.");
  }
  return parsePrivateKey(pem, passphrase);
}

async function openWrap(
  wrappingToken: Secret,
  show: (ciphertext: string) => Promise<void>,
  { flags, io, screen }: Invocation<typeof SETTINGS>,
): Promise<void> {
  if (io.discardsStdout()) {
    throw new Failure(
      "Stdout is closed or discarded, so the wrap was left unopened.",
      "Send it to a pipe or a terminal.",
    );
  }
  const vault = await Vault.open(await withInstalledSettings(flags, io), io);
  const spent = new Failure(
    `This wrap was already opened, has expired, or is not from ${vault.settings.address}.`,
    "If nobody meant to open it, treat that as a leak. Replace the token with `tofu apply -replace=RESOURCE`.",
  );
  screen.progress("Asking Vault");
  const origin = await wrapOrigin(vault, wrappingToken);
  if (origin === undefined) throw spent;
  if (origin !== WRAP_PATH) {
    throw new Failure(
      `This wrap was made by ${origin}, and a provider's is made by ${WRAP_PATH}. It was left unopened.`,
      "Ask its sender.",
    );
  }
  const content = await unwrap(vault, wrappingToken);
  if (!content) throw spent;
  // A wrap opens only once, so from here on no failure may drop its content.
  const ciphertext = content.encrypted_token;
  if (typeof ciphertext !== "string") {
    await screen.printJson(content);
    throw new Failure("This wrap holds no encrypted_token. It opens only once, so its content is on stdout.");
  }
  try {
    await show(ciphertext);
  } catch (error) {
    throw new Failure(
      `${explain(error)}\nThe wrap opens only once.`,
      `Keep this ciphertext, and give it to reveal in its place:\n${ciphertext}`,
    );
  }
}
