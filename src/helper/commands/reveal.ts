import type { KeyObject } from "node:crypto";
import { explain, Failure } from "../../core/failure.ts";
import { readUpTo } from "../../core/files.ts";
import { readPem } from "../../core/pem.ts";
import { CIPHERTEXT, decrypt, parsePrivateKey } from "../../core/rsa.ts";
import { Secret } from "../../core/secret.ts";
import { Vault } from "../../vault/client.ts";
import { unwrap, WRAP_PATH, wrapOrigin } from "../../vault/wrapping.ts";
import { withInstalledSettings } from "../cli-setup/installed-settings.ts";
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
    const { input, key } = await readInputAndKey(flags.key, io);
    const show = async (ciphertext: string): Promise<void> =>
      screen.print((await decrypt(key, ciphertext)).reveal()).catch(() => {
        throw new Failure("The token could not be written to stdout.", "Check the command that reads it.");
      });
    await (WRAPPING_TOKEN.test(input) ? openWrap(new Secret(input), show, invocation) : show(input));
    return 0;
  },
});

async function readInputAndKey(keyFile: string, io: Io): Promise<{ input: string; key: KeyObject }> {
  const [pem = ""] = await readPem("PRIVATE KEY", { name: "--key", value: keyFile });
  const locked = /BEGIN ENCRYPTED|Proc-Type: 4,ENCRYPTED/.test(pem);
  const piped = io.isTerminal("stdin")
    ? undefined
    : parseInput(new TextDecoder().decode(await readUpTo(io.stdin(), MAX_INPUT_BYTES)));
  const answers = await askSecretly(io, [
    ...(piped ? [] : ["Paste the ciphertext or wrapping token, which is not shown, and press Enter: "]),
    ...(locked ? ["Passphrase for the key: "] : []),
  ]);
  const input = piped ?? parseInput(answers.shift()?.reveal() ?? "");
  const [passphrase] = answers;
  if (locked && !passphrase) {
    throw new Failure(
      `${keyFile} needs a passphrase, and there is no terminal to ask on.`,
      "Run reveal in a terminal.",
    );
  }
  return { input, key: parsePrivateKey(pem, passphrase) };
}

function parseInput(text: string): string {
  // Mail folds lines, and `tofu output` without -raw adds quotes.
  const input = text.replace(/[\s"]/g, "");
  if (WRAPPING_TOKEN.test(input) || CIPHERTEXT.test(input)) return input;
  throw new Failure(
    "The input is neither an encrypted_token nor a wrapping_token.",
    "Pipe in `tofu output -raw NAME`.",
  );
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
