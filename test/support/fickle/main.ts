// A vendor's provider that misbehaves on demand. Its service, in cloud.ts, tells it how with each reply.
import { writeSync } from "node:fs";
import { Failure } from "../../../src/core/failure.ts";
import { FailureWithState } from "../../../src/provider/framework/resource.ts";
import { UNKNOWN } from "../../../src/provider/framework/values.ts";
import { serve } from "../../../src/provider/plugin/server/serve.ts";

const { FICKLE_URL, FICKLE_RELEASE } = process.env;
// The second release renames an attribute.
const LINK = FICKLE_RELEASE === "2.0.0" ? "url" : "link";
const text = (more) => ({ type: "string", description: "", ...more });

async function ask(operation, values, { account }) {
  const body = JSON.stringify({ operation, account, pid: process.pid, env: process.env, ...values });
  return (await fetch(FICKLE_URL, { method: "POST", body, proxy: false })).json();
}

/** Carries an operation out at the service, and then misbehaves as the reply says. */
async function perform(operation, values, { context, diagnostics }) {
  const { key, fault } = await ask(operation, values, context);
  const state = { ...key?.state };
  const instance = { state, privateState: {} };
  const secret = key?.secret ?? "";
  const misbehave = {
    "an error that echoes the secret"() {
      throw new Failure(`AccessDenied for ${secret} and ${btoa(secret)} {"secret":"${secret}"}`);
    },
    "an error with state"() {
      Object.assign(state, { secret });
      throw new FailureWithState(new Failure(`Made ${secret}, and then failed.`), instance);
    },
    "a warning that echoes the secret": () => diagnostics.warn(`Mind ${secret}`, `key=${btoa(`user:${secret}`)}`),
    "the secret in its id": () => Object.assign(state, { secret, id: `${state.id}/${secret}` }),
    "the secret in its private bytes"() {
      state.secret = secret;
      instance.privateState.copy = secret;
    },
    "the secret in base64": () => Object.assign(state, { secret, echo: btoa(`user:${secret}`) }),
    "the secret on stderr and stdout": () => [1, 2].map((stream) => writeSync(stream, `${secret}\n`)),
    "half of the new secrets": () => Object.assign(state, { pin: null }),
    "a crash": () => process.kill(process.pid, "SIGKILL"),
    "a hang": () => new Promise(() => {}),
  };
  await misbehave[fault]?.();
  return key && instance;
}

const key = {
  description: "",
  schemaVersion: LINK === "url" ? 1 : 0,
  migrate: ({ link, ...rest }) => ({ ...rest, url: link }),
  attributes: {
    name: text({ required: true }),
    note: text({ inPlace: true }),
    // A change makes new secrets in place.
    generation: { type: "number", description: "", inPlace: true },
    id: text({ computed: true }),
    [LINK]: text({ computed: true }),
    echo: text({ computed: true }),
    secret: text({ computed: true, sensitive: true }),
    pin: text({ computed: true, sensitive: true }),
  },
  async plan({ prior, planned }) {
    if (prior && prior.generation !== planned.generation) Object.assign(planned, { secret: UNKNOWN, pin: UNKNOWN });
  },
  async create({ planned }, operation) {
    const made = await perform("create", planned, operation);
    return { ...made, state: { ...made.state, [LINK]: `https://example.com/${planned.name}` } };
  },
  read: ({ state }, operation) => perform("read", state, operation),
  update: ({ planned }, operation) => perform("update", planned, operation),
  delete: ({ state }, operation) => perform("delete", state, operation),
};

serve({
  name: "fickle",
  description: "",
  attributes: { account: text(), token: text() },
  resources: { fickle_key: key },
  configure: (config) => config,
  async close() {},
});
