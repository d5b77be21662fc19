/** Everything that the emulator remembers, and the file that can keep it. */
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { type GoogleState, initialGoogleState } from "./google/cloud";
import { isObject } from "./json";
import { initialOpenStackState, type OpenStackState } from "./openstack";

const FORMAT = 1;

export interface EmulatorState extends GoogleState {
  format: typeof FORMAT;
  openstack: OpenStackState;
}

export function initialState(): EmulatorState {
  return { format: FORMAT, ...initialGoogleState(), openstack: initialOpenStackState() };
}

export function loadState(file: string): EmulatorState {
  if (!existsSync(file)) return initialState();
  const text = readFileSync(file, "utf8");
  const refusal = `${file} is not a state file of this emulator. Delete it, or name another.`;
  let saved: unknown;
  try {
    saved = JSON.parse(text);
  } catch (cause) {
    throw new Error(refusal, { cause });
  }
  if (!isObject(saved) || saved.format !== FORMAT) throw new Error(refusal);
  return { ...initialState(), ...saved };
}

/** Writes beside the file and renames, so that a kill leaves either the old state or the new. */
export function saveState(file: string, state: EmulatorState): void {
  const draft = `${file}.${process.pid}.tmp`;
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(draft, JSON.stringify(state), { mode: 0o600 });
  renameSync(draft, file);
}
