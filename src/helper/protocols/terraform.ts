import { explain, Failure } from "../../core/failure.ts";
import { readUpTo } from "../../core/files.ts";
import { revealAsJson } from "../../core/secret.ts";
import { firstWord, NAME, type Settings } from "../flags.ts";
import type { Io } from "../io.ts";
import { MAX_CREDENTIALS_BYTES, parseCredentials } from "../store/credentials.ts";
import { parseHost } from "../store/hosts.ts";
import type { Key } from "../store/key.ts";
import { asksForHelp, parseVerb, storeFor } from "./command-line.ts";
import { FailureRecord } from "./failure-record.ts";

type Verb = (argv: string[], io: Io) => Promise<void>;

const VERBS = new Map<string | undefined, Verb>(Object.entries({ get, store, forget }));

/** The verb of OpenTofu's and Terraform's credentials helper protocol that this command line calls, if any. */
export function terraformVerb(argv: string[]): Verb | undefined {
  if (asksForHelp(argv)) return undefined;
  // The CLIs put the verb and the host last, which tells the verb even when the flags before it are wrong.
  const fromCli = argv[0]?.startsWith("-") && !argv.includes("--");
  return VERBS.get(firstWord(argv)) ?? (fromCli ? VERBS.get(argv.at(-2)) : undefined);
}

function parse(verb: string, argv: string[]): { typed: Settings; key: Key } {
  const { words, typed } = parseVerb(argv);
  const [first, host, ...extra] = words;
  if (first !== verb || host === undefined || extra.length > 0) {
    throw new Failure(`${verb} takes one host.`, `Run \`${NAME} ${verb} app.terraform.io\`.`);
  }
  return { typed, key: { protocol: "terraform", host: parseHost(host, `The argument of ${verb}`) } };
}

async function get(argv: string[], io: Io): Promise<void> {
  const record = new FailureRecord(io);
  try {
    const { typed, key } = parse("get", argv);
    await using credentials = await storeFor(typed, io);
    const found = await record.get(credentials, key);
    await io.stdout(`${revealAsJson(found?.data ?? {}).json}\n`);
  } catch (error) {
    // During `init` the CLIs hide a helper's stderr, so the first failure also goes to the terminal.
    if ((await record.add(error)) && !io.isTerminal("stderr")) {
      (await import("../terminal.ts")).tellTerminal(io, `${NAME}: ${explain(error)}\n`);
    }
    throw error;
  }
}

async function store(argv: string[], io: Io): Promise<void> {
  const readInput = () => readUpTo(io.stdin(), MAX_CREDENTIALS_BYTES, { drain: true });
  const { typed, key } = await Promise.try(parse, "store", argv).catch(async (error: unknown) => {
    // The protocol demands that the input is read before any failure. A person at a terminal is not kept waiting.
    if (!io.isTerminal("stdin")) await readInput();
    throw error;
  });
  const input = parseCredentials(await readInput());
  await using credentials = await storeFor(typed, io);
  await credentials.put(key, input);
}

async function forget(argv: string[], io: Io): Promise<void> {
  const { typed, key } = parse("forget", argv);
  await using credentials = await storeFor(typed, io);
  await credentials.forget(key);
}
