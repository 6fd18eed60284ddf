import { Engine } from "../../src/provider/framework/engine.ts";
import { isKnown } from "../../src/provider/framework/values.ts";
import { startProxy } from "./fault-proxy.ts";
import { holdsSecret } from "./home.ts";
import { revokeCommandIn, runRevokeCommand } from "./issuers.ts";
import { scratchFolder, unique } from "./process.ts";

/** One issuer's service and Vault, each behind a fault proxy, on a clock that tests may move. */
export async function startRig(entry, vault) {
  const clock = { offset: 0 };
  const now = () => Date.now() + clock.offset;
  const service = await entry.start({ vault, now });
  const vaultProxy = await startProxy(vault.url);
  const serviceProxy = service.url ? await startProxy(service.url) : vaultProxy;
  const proxies = [...new Set([vaultProxy, serviceProxy])];
  const env = { VAULT_ADDR: vaultProxy.url, VAULT_TOKEN: vault.token, ...service.env(serviceProxy.url) };
  const mintedIn = ({ reply }) => new RegExp(`"${entry.tokenField}": ?"([^"]+)"`).exec(reply)?.[1] ?? [];
  const rig = {
    entry,
    vault,
    service,
    clock,
    now,
    env,
    vaultProxy,
    serviceProxy,
    proxies,
    /** Every plaintext that the service has sent since the last `reset`. */
    minted: () => serviceProxy.log.filter(({ method }) => method === "POST").flatMap(mintedIn),
    secrets: () => [...rig.minted(), vault.token, service.credential],
    heal: () => Promise.all(proxies.map((proxy) => proxy.heal())),
    async reset() {
      await rig.heal();
      clock.offset = 0;
      for (const proxy of proxies) proxy.log.length = 0;
    },
    async workspace(options) {
      return new Workspace(rig, await service.newArgs(), options);
    },
    stop: () => Promise.all([...proxies.map((proxy) => proxy.stop()), service.stop()]),
  };
  return rig;
}

/**
 * One resource's state, driven in process as the CLIs drive a provider: each plan and each apply is a new engine.
 * The end-to-end tests hold this imitation to the real ones.
 */
export class Workspace {
  /** Each is `{ state, privateState, tainted }`. */
  current = null;
  deposed = [];
  dataFolder = scratchFolder();
  /** How far this machine's clock is ahead of the services'. */
  clockError = 0;
  /** All that the provider has handed to the CLI. */
  transcript = [];

  constructor(rig, args, { createFirst = false, env = {}, settings = {} } = {}) {
    Object.assign(this, { rig, args, createFirst, env, settings });
    this.kvKey = unique("tokens/t");
    this.kv = { path: `secret/${this.kvKey}` };
  }

  get state() {
    return this.current?.state;
  }

  get ids() {
    return [this.current ?? [], this.deposed].flat().map(({ state }) => state.id);
  }

  live() {
    return this.rig.service.live(this.args);
  }

  works(token) {
    return this.rig.service.works(token, this.args);
  }

  async inKv() {
    return (await this.rig.vault.read("secret", this.kvKey))?.token;
  }

  leaked() {
    return holdsSecret(JSON.stringify(this.transcript), this.rig.secrets());
  }

  /** The live tokens that state does not hold. */
  async strays() {
    return (await this.live()).filter((id) => !this.ids.includes(id));
  }

  async revokeAsTold(message, id) {
    // When the service will not even list its tokens, the error can name one only by its time or marker.
    const command = revokeCommandIn(
      message.includes("The search for it failed") ? message.replace("TOKEN_ID", id) : message,
      id,
    );
    if (!command) throw new Error(`The error gives no command that revokes ${id}:\n${message}`);
    await runRevokeCommand(command, this.rig.env);
  }

  refresh() {
    return this.#command((run) => this.#refresh(run));
  }

  plan(config) {
    return this.#command(async (run) => {
      await this.#refresh(run);
      await this.#plan(run, config);
    });
  }

  /** With `killed`, the CLI dies during the create, and so neither saves its result nor goes on. */
  apply(config, { refresh = true, replace = false, killed = false } = {}) {
    return this.#command(async (run) => {
      await this.#refresh(run, refresh);
      const plan = await this.#plan(run, config, replace);
      await this.#startApplying();
      if (run.action === "update") await this.#update(run);
      if (run.action === "replace") {
        if (this.createFirst) this.deposed.push(this.current);
        else await this.#destroy(run, { state: this.state, privateState: plan.privateState });
        this.current = null;
      }
      if (!this.current) await this.#create(run, killed);
      if (!killed) await this.#destroyDeposed(run);
    });
  }

  /** Like the CLIs', it begins with an ordinary plan of the last configuration, unless there is no refresh. */
  destroy({ refresh = true } = {}) {
    return this.#command(async (run) => {
      await this.#refresh(run, refresh);
      if (refresh && this.config) await this.#plan(run, this.config);
      await this.#startApplying();
      if (this.current) await this.#destroy(run, this.current);
      this.current = null;
      await this.#destroyDeposed(run);
    });
  }

  /** A provider process, as the CLI starts one. */
  newEngine() {
    const { entry, env, now } = this.rig;
    const engine = new Engine(entry.provider, {
      env: { HOME: "/nonexistent", TF_DATA_DIR: this.dataFolder, ...env, ...this.env },
      platform: "linux",
      now: () => now() + this.clockError,
    });
    engine.configure(this.settings);
    return engine;
  }

  async #command(work) {
    this.engine = this.newEngine();
    const failed = Symbol("failed");
    const run = { type: this.rig.entry.type, diagnostics: [] };
    run.take = (outcome) => {
      this.transcript.push(outcome);
      run.diagnostics.push(...outcome.diagnostics.list);
      if (hasError(outcome)) throw failed;
      return outcome;
    };
    await work(run).catch((error) => {
      if (error !== failed) throw error;
    });
    await this.engine.close();
    const said = (kind) =>
      run.diagnostics
        .filter(({ severity }) => severity === kind)
        .map(({ summary, detail }) => `${summary}: ${detail}`)
        .join("\n");
    return {
      action: run.action,
      error: said("error"),
      warning: said("warning"),
      attribute: run.diagnostics.at(-1)?.attribute,
    };
  }

  async #load({ type }, objects = [this.current ?? [], this.deposed].flat()) {
    const { schemaVersion } = this.rig.entry.provider.resources[type];
    for (const { state } of objects) {
      await this.engine.upgrade(type, schemaVersion, state, (values) => values);
    }
  }

  async #startApplying() {
    await this.engine.close();
    this.engine = this.newEngine();
  }

  async #refresh(run, refresh = true) {
    await this.#load(run);
    if (!refresh) return;
    const read = async (object) => {
      const { state, privateState } = run.take(await this.engine.read(run.type, object));
      return state && { ...object, state, privateState };
    };
    this.current &&= await read(this.current);
    this.deposed = (await Promise.all(this.deposed.map(read))).filter(Boolean);
  }

  async #plan(run, extra, replace = false) {
    run.config = { ...this.args, ...extra };
    run.take({ diagnostics: this.engine.validate(run.type, run.config) });
    let privateState = {};
    if (this.current && !this.current.tainted) {
      const plan = await this.#planOnce(run, this.state, this.current.privateState);
      if (plan.replace.length === 0 && !replace) {
        run.action = Bun.deepEquals(plan.state, this.state) ? "none" : "update";
        return plan;
      }
      ({ privateState } = plan);
    }
    run.action = this.current ? "replace" : "create";
    return this.#planOnce(run, null, privateState);
  }

  async #planOnce(run, prior, privateState) {
    return run.take(await this.engine.plan(run.type, { prior, config: run.config, privateState }));
  }

  /** Plans again, as the CLIs do, and applies that. */
  async #apply(run, { state: prior, privateState }, killed = false) {
    const plan = await this.#planOnce(run, prior, privateState);
    if (plan.replace.length > 0) throw new Error("An update became a replacement at apply.");
    const request = { prior, planned: plan.state, config: run.config, privateState: plan.privateState };
    const outcome = await this.engine.apply(run.type, { ...request, cliIsGone: () => killed });
    if (outcome.state && !isKnown(outcome.state)) throw new Error("An apply left a value unknown.");
    this.config = run.config;
    return outcome;
  }

  async #update(run) {
    await this.#load(run, [this.current]);
    const outcome = await this.#apply(run, this.current);
    this.current = { state: outcome.state, privateState: outcome.privateState };
    run.take(outcome);
  }

  async #create(run, killed) {
    const outcome = await this.#apply(run, { state: null, privateState: {} }, killed);
    const { state, privateState } = outcome;
    if (state && !killed) this.current = { state, privateState, tainted: hasError(outcome) };
    // With nothing new to keep, the CLI restores the object that it deposed. It does not if the plan above failed.
    else if (run.action === "replace" && this.createFirst) this.current = this.deposed.pop();
    run.take(outcome);
  }

  async #destroy(run, { state, privateState }) {
    await this.#load(run, [{ state }]);
    run.take(await this.engine.apply(run.type, { prior: state, planned: null, config: null, privateState }));
  }

  async #destroyDeposed(run) {
    while (this.deposed.length > 0) {
      await this.#destroy(run, this.deposed.at(-1));
      this.deposed.pop();
    }
  }
}

const hasError = ({ diagnostics }) => diagnostics.list.some(({ severity }) => severity === "error");
