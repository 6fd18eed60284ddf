/** Results that many resources share. A failure is not kept, so the next caller tries again. */
export class Memo<Key, Result> {
  readonly #results = new Map<Key, Promise<Result>>();

  get(key: Key, load: () => Promise<Result>): Promise<Result> {
    return this.#results.get(key) ?? this.#load(key, load);
  }

  /** Looks for something in the shared result. It is missing only if a result that is newer than this call lacks it. */
  async find<Item>(
    key: Key,
    load: () => Promise<Result>,
    pick: (result: Result) => Item | undefined,
  ): Promise<Item | undefined> {
    const earlier = this.#results.get(key);
    const item = earlier && pick(await earlier);
    if (item) return item;
    const renewedMeanwhile = this.#results.get(key) !== earlier;
    return pick(await (renewedMeanwhile ? this.get(key, load) : this.#load(key, load)));
  }

  #load(key: Key, load: () => Promise<Result>): Promise<Result> {
    const result = load();
    this.#results.set(key, result);
    result.catch(() => this.#results.get(key) === result && this.#results.delete(key));
    return result;
  }
}
