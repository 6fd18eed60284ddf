import { Failure } from "../../core/failure.ts";

const interrupted = (): Failure => new Failure("The run was interrupted.");

export function throwIfStopping(stopping: AbortSignal): void {
  if (stopping.aborted) throw interrupted();
}

/** Gives up on `work` at an interruption. Only for work that changes nothing. */
export async function unlessStopping<T>(stopping: AbortSignal, work: () => Promise<T>): Promise<T> {
  throwIfStopping(stopping);
  const { promise: stopped, reject } = Promise.withResolvers<never>();
  const stop = (): void => reject(interrupted());
  stopping.addEventListener("abort", stop);
  try {
    return await Promise.race([work(), stopped]);
  } finally {
    stopping.removeEventListener("abort", stop);
  }
}
