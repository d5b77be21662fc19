/** Find-or-create, across every place that a declaration allows. */
import { keyOf } from "../run/context";
import { CloudError, isClass, unlessGone } from "../run/errors";
import type { Step } from "../run/step";
import type { Managed } from "../schema/compare";
import type { Values } from "../schema/fields";
import { withoutUnknowns } from "../schema/parse";
import { admit } from "./adoption";
import { Claims } from "./claims";
import { converge } from "./converge";
import { healthOf, isDead, type Kind } from "./kind";
import type { PartialState } from "./partial-state";

type Origin = "made" | "ours" | "adopted";

/** The object that `spec` declares, ready for use. It is made only if there is none. */
export async function findOrCreate(
  kind: Kind,
  spec: Values,
  step: Step,
  partial: PartialState,
): Promise<unknown> {
  const places = kind.naming?.placements?.(spec) ?? [{ label: "", spec }];
  const refusals: { label: string; error: CloudError }[] = [];
  let origin: Origin | undefined;

  async function attempt(placed: Values): Promise<unknown> {
    const existing = await findExisting(kind, spec, step, partial);
    if (existing) {
      origin ??= existing.as;
      return resume(kind, existing, spec, step);
    }
    origin = "made";
    partial.forget();
    const made = await kind.create(placed, step).catch((error: unknown) => {
      // The name may be held by our own earlier request. The next look tells.
      throw isClass(error, "exists") ? new CloudError("transient", error.message) : error;
    });
    return converge(kind, made, spec, step, { remembered: spec, managed: [] });
  }

  for (let place = places[0]; place; place = places[refusals.length]) {
    const placed = place.spec;
    try {
      return await step.withRetries(() => attempt(placed));
    } catch (error) {
      if (
        !isClass(error, "stock-out", "quota") ||
        origin === "adopted" ||
        (step.context.retain && partial.id)
      )
        throw error;
      await step.withRetries(() => discard(kind, step, partial));
      // An object left by an earlier run may have been anywhere, so it rules out no place.
      if (origin !== "ours") refusals.push({ label: place.label, error });
      origin = undefined;
    }
  }
  throw noRoom(refusals);
}

interface Existing {
  as: "ours" | "adopted";
  live: unknown;
}

async function findExisting(
  kind: Kind,
  spec: Values,
  step: Step,
  partial: PartialState,
): Promise<Existing | undefined> {
  const listed = [
    ...((await kind.naming?.find?.(spec, step)) ?? []),
    ...((await kind.naming?.findMarked?.(spec, step)) ?? []),
  ].map((live) => kind.identify(live, step.context).id);
  const ids = new Set([...listed, partial.id].filter((id) => id !== undefined));
  const found = await Promise.all([...ids].map((id) => kind.get(id, step)));
  const admissions = admit(kind, found.filter(Boolean), spec, step);
  let chosen: Existing | undefined;
  for (const admission of admissions) {
    if (admission.as === "refused") {
      partial.forget();
      throw new CloudError("invalid", `${admission.problem.field} ${admission.problem.reason}`);
    }
    await refuseIfHeld(kind, admission.live, step, partial);
    if (admission.as !== "obsolete" && !chosen) {
      chosen = { as: admission.as, live: admission.live };
    } else {
      step.inform(
        `Deleting ${kind.identify(admission.live, step.context).id}, left by an earlier attempt.`,
      );
      await unlessGone(kind.delete(admission.live, step));
    }
  }
  return chosen;
}

/** Under `--skip-preview`, a create can start before the engine has checked the object's holder. */
async function refuseIfHeld(
  kind: Kind,
  live: unknown,
  step: Step,
  partial: PartialState,
): Promise<void> {
  const claims = Claims.of(step.run);
  await claims.settled();
  const { id } = kind.identify(live, step.context);
  const holder = claims.holderOf(id);
  if (holder === undefined || holder === keyOf(step.context.urn)) return;
  partial.forget();
  throw new CloudError(
    "invalid",
    `${id} belongs to the resource ${holder}. Give this one another logical name.`,
  );
}

function resume(kind: Kind, { as, live }: Existing, spec: Values, step: Step): Promise<unknown> {
  step.accepted(kind.identify(live, step.context).id);
  if (isDead(healthOf(kind, kind.observe(live, step), live))) {
    step.warn(`The adopted ${kind.noun} is beyond use. The next \`pulumi up\` replaces it.`);
    return Promise.resolve(live);
  }
  const managed: Managed = as === "ours" ? "all" : [];
  return converge(kind, live, spec, step, { remembered: spec, managed, resumed: true });
}

export function hasSeveralPlaces(kind: Kind, spec: Values): boolean {
  return (kind.naming?.placements?.(withoutUnknowns(spec) as Values).length ?? 1) > 1;
}

/** Confirms that nothing of a failed create remains, before it is forgotten or tried elsewhere. */
async function discard(kind: Kind, step: Step, partial: PartialState): Promise<void> {
  const { id } = partial;
  const live = id === undefined ? undefined : await kind.get(id, step);
  if (live && kind.identify(live, step.context).owner === step.context.owner) {
    await unlessGone(kind.delete(live, step));
  }
  partial.forget();
}

function noRoom(refusals: { label: string; error: CloudError }[]): Error {
  const [first] = refusals;
  if (first && refusals.length === 1) return first.error;
  const reasons = refusals.map(({ label, error }) => `\n  ${label}: ${error.message}`);
  return new CloudError("stock-out", `none of the zones had room.${reasons.join("")}`);
}
