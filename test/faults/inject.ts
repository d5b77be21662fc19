import type { Emulator, FaultRule, LoggedRequest } from "../../emulator";
import type { TestStack } from "../support/stack";

/** Arms a fault for the request that follows the next `skip`. */
export type Inject = (emulator: Emulator, stack: TestStack, skip: number) => void;

const rule =
  (fault: FaultRule): Inject =>
  (emulator, _stack, skip) =>
    emulator.fault({ ...fault, skip });

/** Acts as the request arrives, before the emulator handles it. */
const onArrival =
  (act: (emulator: Emulator, stack: TestStack) => void): Inject =>
  (emulator, stack, skip) => {
    emulator.requests.push = (entry: LoggedRequest) => {
      if (skip-- === 0) act(emulator, stack);
      return Array.prototype.push.call(emulator.requests, entry);
    };
  };

export const FAULTS: Record<string, Inject> = {
  refused: rule({ kind: "refuse" }),
  "reply lost": rule({ kind: "drop" }),
  "429": rule({ kind: "status", status: 429 }),
  "500": rule({ kind: "status", status: 500 }),
  "503": rule({ kind: "status", status: 503 }),
  "not JSON": rule({ kind: "garbage" }),
  "no answer": (emulator, stack, skip) => {
    emulator.fault({ kind: "hang", skip });
    stack.pace.request = 400;
  },
  "token expired": onArrival((emulator) => {
    emulator.expireOpenStackTokens();
    emulator.setToken("a-newer-token");
  }),
  abandoned: onArrival((_emulator, stack) => stack.kill()),
  // The others are mostly retried within the run. This one makes it fail with its work half done.
  "reply lost, then locked out": (emulator, _stack, skip) => {
    emulator.fault({ kind: "drop", skip });
    emulator.fault({ kind: "status", status: 403, skip, times: Infinity });
  },
};

export function disarm(emulator: Emulator, stack: TestStack) {
  emulator.clearFaults();
  emulator.setToken(stack.settings.accessToken);
  Reflect.deleteProperty(emulator.requests, "push");
  stack.pace.request = 5000;
}
