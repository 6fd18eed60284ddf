import { ReadStream } from "node:tty";
import { Failure } from "../../core/failure.ts";
import { Secret } from "../../core/secret.ts";
import { tellTerminal } from "../terminal.ts";
import { defineCommand } from "./command.ts";

const [CTRL_C, CTRL_D] = ["\x03", "\x04"];
/** Keys that follow a line break sooner than this belong to the same paste. */
const PASTE_PAUSE_MS = 150;

/** `askSecretly` runs this with a terminal as stdin, and reads the answers from its stdout, with NUL between. */
export const prompt = defineCommand({
  meta: { description: "Ask for secrets, on behalf of reveal", hidden: true },
  args: { question: { type: "positional" } },
  async run({ positionals: questions, io }) {
    if (!io.isTerminal("stdin")) throw new Failure("prompt is a part of reveal.", "Run `reveal --help`.");
    const keyboard = new ReadStream(0).setRawMode(true).setEncoding("utf8");
    const answers: Secret[] = [];
    try {
      for (const question of questions) {
        tellTerminal(io, question);
        answers.push(await readAnswer(keyboard).finally(() => tellTerminal(io, "\n")));
      }
    } finally {
      keyboard.setRawMode(false);
    }
    await io.stdout(answers.map((answer) => answer.reveal()).join("\0"));
    return 0;
  },
});

/** Reads up to Enter. A paste of several lines is read to its end. */
async function readAnswer(keyboard: ReadStream): Promise<Secret> {
  const { promise: entered, resolve, reject } = Promise.withResolvers<void>();
  const typed: string[] = [];
  let pause: ReturnType<typeof setTimeout> | undefined;
  const take = (keys: string): void => {
    clearTimeout(pause);
    for (const key of keys) {
      if (key === CTRL_C) reject(new Failure("Interrupted."));
      else if (key === CTRL_D) resolve();
      else if (key === "\x7f" || key === "\b") typed.pop();
      else if (key !== "\0") typed.push(key);
    }
    if (/[\r\n]$/.test(keys)) pause = setTimeout(resolve, PASTE_PAUSE_MS);
  };
  keyboard.on("data", take).once("end", resolve).once("error", reject);
  await entered.finally(() => keyboard.off("data", take));
  return new Secret(typed.join("").replace(/[\r\n]/g, ""));
}
