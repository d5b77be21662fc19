/** Watches a pool from the service's side, and notes each promise that is broken. */
import assert from "node:assert/strict";
import type { Emulator, LoggedRequest } from "../../emulator";
import { ZONE } from "../support/stack";
import { onRequest } from "./arrivals";

/** A pool's arguments. Undefined stands for a pool that is being deleted. */
export type Args = Record<string, any> | undefined;

export type Slice = ReturnType<typeof slicesIn>[number];

/** The requests whose names start with `stem`, as they truly are, whatever the service shows. */
export function slicesIn({ state }: Emulator, stem = "sweep") {
  return Object.values(state.queuedResources)
    .filter(({ request }) => request.name.includes(`/queuedResources/${stem}-`))
    .map(({ request, slices }) => {
      const [, , , zone = "", , name = ""] = request.name.split("/");
      const node: any = state.nodes[slices[0]!.name]?.node;
      const isGranted =
        ["PROVISIONING", "ACTIVE"].includes(request.state.state) &&
        ["CREATING", "READY"].includes(node?.state);
      return {
        id: request.name,
        name,
        zone,
        state: request.state.state,
        runtime: request.tpu!.nodeSpec![0]!.node!.runtimeVersion,
        team: node?.labels?.team,
        node: node?.name as string,
        isGranted,
        isRunning: isGranted && node.state === "READY" && node.health !== "TIMEOUT",
      };
    });
}

export const sizeOf = (args: Args): number =>
  !args || Date.parse(args.until) <= Date.now() ? 0 : args.size;

const budgetOf = (args: Args): number =>
  args ? args.size + (args.extraRequests ?? 0) + (args.updatePolicy?.maxSurge ?? 1) : 0;

export const isOutdated = ({ zone, runtime }: Slice, args: Args) =>
  !(args?.zones ?? [ZONE]).includes(zone) || runtime !== args?.node.runtimeVersion;

export class Witness {
  readonly stop: () => void;
  private readonly broken: string[] = [];
  private readonly creates: LoggedRequest[] = [];
  private inForce: Args[] = [];
  private most = Infinity;
  private losses = 0;
  /** How many went as outdated or unwell. A spare may go by the same plan, and so come after them. */
  private madeWay = 0;

  constructor(
    private readonly emulator: Emulator,
    private readonly isOurs: (slice: Slice) => boolean = () => true,
    private readonly stem?: string,
  ) {
    this.stop = onRequest(emulator, (request) => this.see(request));
  }

  /**
   * Begins a stretch in which any of these declarations may be acted on. Each of the `writers` keeps
   * to the budget by what it has seen, and may not have seen what the others ask for.
   */
  expect(inForce: Args[], writers = 1) {
    const budget = Math.max(...inForce.map(budgetOf));
    const held = this.slices().filter(({ state }) => !/DELETING|SUSPEND|FAILED/.test(state));
    this.inForce = inForce;
    this.most = Math.max(budget, held.length) + (writers - 1) * budget;
    this.losses = this.madeWay = 0;
  }

  /** A plan that was made before this loss may still count on the member. */
  excuseLoss() {
    this.losses++;
  }

  assertKept() {
    const accepted = new Map<string, string>();
    for (const { path, reply } of this.creates.filter((one) => one.status === 200)) {
      const name = /queuedResourceId=([^&]+)/.exec(path)![1]!;
      // A repeated requestId is answered with the first operation, and makes nothing.
      const operation = (reply as { name: string }).name;
      if ((accepted.get(name) ?? operation) !== operation)
        this.broken.push(`${name} was accepted twice`);
      accepted.set(name, operation);
    }
    assert.deepEqual(this.broken.splice(0), []);
  }

  private slices() {
    return slicesIn(this.emulator, this.stem).filter(this.isOurs);
  }

  private see(request: LoggedRequest) {
    const { method, path } = request;
    const slices = this.slices();
    const granted = slices.filter(({ isGranted }) => isGranted).length;
    if (granted > this.most) {
      this.broken.push(`${granted} ran at once, and the budget is ${this.most}`);
      this.most = granted;
    }
    if (method === "POST" && path.includes("queuedResourceId=")) this.creates.push(request);
    // Without force, the service refuses to delete what runs.
    if (method !== "DELETE" || (path.includes("/queuedResources/") && !path.includes("force=true")))
      return;
    const target = slices.find(({ name }) => path.split("?")[0]!.endsWith(`/${name}`));
    if (!target?.isGranted) return;
    const others = slices.filter((one) => one !== target && one.isRunning).length;
    const excused =
      this.losses + (this.inForce.some((args) => isOutdated(target, args)) ? 0 : this.madeWay);
    const isSpare = this.inForce.some((args) => granted + excused > sizeOf(args));
    const makesWay = this.inForce.some((args) => {
      const { type, maxUnavailable = 0 } = args?.updatePolicy ?? {};
      const isAffordable = others + this.losses >= sizeOf(args) - maxUnavailable;
      return type === "PROACTIVE" && isOutdated(target, args) && isAffordable;
    });
    if (!target.isRunning || makesWay) this.madeWay++;
    else if (!isSpare) this.broken.push(`${target.name} was deleted while ${others} others ran`);
  }
}
