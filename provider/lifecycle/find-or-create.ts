/** Find-or-create, across every place that a declaration allows. */
import { keyOf } from "../run/context";
import { CloudError, isClass } from "../run/errors";
import type { Step } from "../run/step";
import type { Values } from "../schema/fields";
import { describeProblems, withoutUnknowns } from "../schema/parse";
import { admit, strayRemedy } from "./adoption";
import { Claims } from "./claims";
import { converge, type Converged } from "./converge";
import { deleteObject } from "./delete-gate";
import { healthNow, isDead, type Kind } from "./kind";
import type { PartialState } from "./partial-state";
import { readEach } from "./read";

/** `ours` was left by an earlier run, and `made` is this step's own. */
type Origin = "made" | "ours" | "adopted";

interface Existing {
  as: "ours" | "adopted";
  live: unknown;
}

/** The object that `spec` declares, ready for use. It is made only if there is none. */
export function findOrCreate(
  kind: Kind,
  spec: Values,
  step: Step,
  partial: PartialState,
): Promise<Converged> {
  return new Finder(kind, spec, step, partial).run();
}

export function hasSeveralPlaces(kind: Kind, spec: Values): boolean {
  return (kind.naming?.placements?.(withoutUnknowns(spec) as Values).length ?? 1) > 1;
}

class Finder {
  private origin?: Origin;
  /** What the service has confirmed that this step made. */
  private madeId?: string;

  constructor(
    private readonly kind: Kind,
    private readonly spec: Values,
    private readonly step: Step,
    private readonly partial: PartialState,
  ) {}

  async run(): Promise<Converged> {
    const { kind, spec, step, partial } = this;
    const places = kind.naming?.placements?.(spec) ?? [{ label: "", spec }];
    const refusals: { label: string; error: CloudError }[] = [];
    for (let place = places[0]; place; place = places[refusals.length]) {
      const placed = place.spec;
      try {
        return await step.withRetries(() => this.attempt(placed));
      } catch (error) {
        const mustStay = this.origin === "adopted" || (step.context.retain && partial.id);
        if (!isClass(error, "stock-out", "quota") || mustStay) throw error;
        if (!(await step.withRetries(() => this.discard()))) throw error;
        // An object left by an earlier run may have been anywhere, so it rules out no place.
        if (this.origin !== "ours") refusals.push({ label: place.label, error });
        this.origin = undefined;
      }
    }
    throw noRoom(refusals);
  }

  private async attempt(placed: Values): Promise<Converged> {
    const { kind, spec, step, partial } = this;
    const named = (await kind.naming?.find?.(spec, step)) ?? [];
    const marked = (await kind.naming?.findMarked?.(spec, step)) ?? [];
    const existing = await this.choose([...named, ...marked], named);
    if (existing) return this.resume(existing);

    this.origin = "made";
    partial.forget();
    const made = await kind.create(placed, step).catch((error: unknown) => {
      if (!isClass(error, "exists")) throw error;
      // The name may be held by our own earlier request. The next look tells.
      if (!step.uncertainSince) this.origin = undefined;
      throw new CloudError("transient", error.message);
    });
    this.madeId = this.idOf(step.saw(made));
    // A run killed just before this one may have left an object that no list showed yet.
    const twins = (await kind.runsOnce?.findTwins(made, spec, step)) ?? [];
    const chosen = twins.length > 0 ? await this.choose(twins, []) : undefined;
    if (chosen && this.idOf(chosen.live) !== this.madeId) return this.resume(chosen);
    return converge(kind, made, spec, step, { remembered: spec, managed: [] });
  }

  /** Picks the object to go on with, and deals with the others. The `named` ones stand in a create's way. */
  private async choose(listed: unknown[], named: unknown[]): Promise<Existing | undefined> {
    const { kind, spec, step, partial } = this;
    const ids = [...listed.map((live) => this.idOf(live)), partial.id];
    let chosen: Existing | undefined;
    for (const admission of admit(kind, await readEach(kind, ids, step), spec, step)) {
      const id = this.idOf(admission.live);
      const inTheWay = admission.as === "misfit" && named.some((live) => this.idOf(live) === id);
      if (admission.as === "refused" || inTheWay) {
        partial.forget();
        throw new CloudError("invalid", describeProblems([admission.problem]));
      }
      if (!chosen && (admission.as === "ours" || admission.as === "adopted")) {
        if (admission.as === "adopted") await this.refuseIfHeld(id);
        chosen = { as: admission.as, live: admission.live };
      } else if (id === this.madeId && admission.as !== "misfit") {
        await deleteObject(kind, step, { because: "withdrawn", id });
      } else if (admission.as === "dead") {
        step.inform(`Deleting ${id}, which an earlier attempt left and which can never run again.`);
        await deleteObject(kind, step, { because: "dead", id });
      } else {
        step.warn(
          `This resource made the ${kind.noun} ${id} earlier, and state does not hold it. It is left running. ${strayRemedy(kind)}`,
        );
      }
    }
    return chosen;
  }

  /** Under `--skip-preview`, an adoption can start before the engine has checked the object's holder. */
  private async refuseIfHeld(id: string): Promise<void> {
    const claims = Claims.of(this.step.run);
    await claims.settled();
    const holder = claims.holderOf(id);
    if (holder === undefined || holder === keyOf(this.step.context.urn)) return;
    this.partial.forget();
    throw new CloudError(
      "invalid",
      `${id} belongs to the resource ${holder}. Remove one of the two.`,
    );
  }

  private async resume({ as, live }: Existing): Promise<Converged> {
    const { kind, spec, step } = this;
    // After a lost reply, what is found as ours is what this step asked for.
    this.origin = as === "ours" ? (this.origin ?? as) : as;
    step.accepted(this.idOf(live));
    if (isDead(healthNow(kind, live, step))) {
      step.warn(`The adopted ${kind.noun} is beyond use. The next \`pulumi up\` replaces it.`);
      return { live };
    }
    const options = { remembered: spec, resumed: true, adopted: spec.adopt === true };
    return converge(kind, live, spec, step, { ...options, managed: as === "ours" ? "all" : [] });
  }

  /** Makes sure that nothing of a failed create remains. False if something does, and must. */
  private async discard(): Promise<boolean> {
    const { id } = this.partial;
    const because = this.origin === "made" ? "withdrawn" : "dead";
    if (id !== undefined && !(await deleteObject(this.kind, this.step, { because, id })))
      return false;
    this.partial.forget();
    return true;
  }

  private idOf(live: unknown): string {
    return this.kind.identify(live, this.step.context).id;
  }
}

function noRoom(refusals: { label: string; error: CloudError }[]): Error {
  const [first] = refusals;
  if (first && refusals.length === 1) return first.error;
  const reasons = refusals.map(({ label, error }) => `\n  ${label}: ${error.message}`);
  return new CloudError("stock-out", `none of the zones had room.${reasons.join("")}`);
}
