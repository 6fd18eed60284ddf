import { onTestFinished } from "vitest";

/**
 * Puts deadlines and pauses in this process on a clock that only pauses and hangs move. A time-out then costs
 * nothing, and a busy machine cannot cause one. Gives the function that lets every current deadline pass.
 */
export function useVirtualTime() {
  let now = 0;
  let pending = [];
  const restore = [
    [performance, "now", () => now],
    [
      Bun,
      "sleep",
      async (ms) => {
        now += ms;
      },
    ],
    [
      AbortSignal,
      "timeout",
      (ms) => {
        const controller = new AbortController();
        pending.push({ at: now + ms, controller });
        return controller.signal;
      },
    ],
  ].map(([object, name, fake]) => {
    const real = object[name];
    object[name] = fake;
    return () => Object.assign(object, { [name]: real });
  });
  onTestFinished(() => {
    for (const undo of restore) undo();
  });
  return () => {
    now = pending.reduce((latest, { at }) => Math.max(latest, at), now);
    for (const { controller } of pending) controller.abort();
    pending = [];
  };
}
