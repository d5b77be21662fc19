import type { Emulator, LoggedRequest } from "../../emulator";

export type Listener = (request: LoggedRequest) => void;

const listeners = new WeakMap<Emulator, Set<Listener>>();

/** Calls `listener` as each request arrives, before the emulator handles it. Returns what ends that. */
export function onRequest(emulator: Emulator, listener: Listener): () => void {
  const all = listeners.get(emulator) ?? new Set();
  listeners.set(emulator, all.add(listener));
  emulator.requests.push = (entry: LoggedRequest) => {
    for (const one of [...all]) one(entry);
    return Array.prototype.push.call(emulator.requests, entry);
  };
  return () => void all.delete(listener);
}
