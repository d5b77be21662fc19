/** Find-or-create, across every place that a declaration allows. */
import { admit } from "./adoption";
import { Claims } from "./claims";
import type { Managed } from "../schema/compare";
import { converge } from "./converge";
import { CloudError, isClass, unlessGone } from "../run/errors";
import type { Values } from "../schema/fields";
import type { Kind } from "./kind";
import { keyOf } from "./stored-state";
import type { Step } from "../run/step";

type Origin = "made" | "ours" | "adopted";

/** The object that `spec` declares, ready for use. It is made only if there is none. */
export async function findOrCreate(kind: Kind, spec: Values, step: Step): Promise<unknown> {
  const places = kind.placements?.(spec) ?? [{ label: "", spec }];
  const refusals: { label: string; error: CloudError }[] = [];
  let origin: Origin | undefined;

  async function attempt(placed: Values): Promise<unknown> {
    const existing = await findExisting(kind, spec, step);
    if (existing) {
      origin ??= existing.as;
      return resume(kind, existing, spec, step);
    }
    origin = "made";
    step.subject = undefined;
    const made = await kind.create(placed, step).catch((error: unknown) => {
      // The name may be held by our own earlier request. The next look tells.
      throw isClass(error, "exists") ? new CloudError("transient", error.message) : error;
    });
    return converge(kind, made, spec, step, []);
  }

  for (let place = places[0]; place; place = places[refusals.length]) {
    const placed = place.spec;
    try {
      return await step.withRetries(() => attempt(placed));
    } catch (error) {
      if (
        !isClass(error, "stock-out", "quota") ||
        origin === "adopted" ||
        (step.context.retain && step.subject)
      )
        throw error;
      await step.withRetries(() => discardSubject(kind, step));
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

async function findExisting(kind: Kind, spec: Values, step: Step): Promise<Existing | undefined> {
  const listed = ((await kind.find?.(spec, step)) ?? []).map(
    (live) => kind.identify(live, step.context).id,
  );
  const ids = new Set([...listed, subjectId(kind, step)].filter((id) => id !== undefined));
  const found = await Promise.all([...ids].map((id) => kind.get(id, step)));
  const admissions = admit(kind, found.filter(Boolean), spec, step);
  let chosen: Existing | undefined;
  for (const admission of admissions) {
    if (admission.as === "refused") {
      step.subject = undefined;
      throw new CloudError("invalid", `${admission.problem.field} ${admission.problem.reason}`);
    }
    await refuseIfHeld(kind, admission.live, step);
    if (admission.as !== "obsolete" && !chosen) {
      chosen = { as: admission.as, live: admission.live };
    } else {
      step.inform(
        `Deleting ${kind.identify(admission.live, step.context).id}, left by an earlier attempt.`,
      );
      await unlessGone(kind.remove(admission.live, step));
    }
  }
  return chosen;
}

/** Under `--skip-preview`, a create can start before the engine has checked the object's holder. */
async function refuseIfHeld(kind: Kind, live: unknown, step: Step): Promise<void> {
  const claims = Claims.of(step.run);
  await claims.settled();
  const { id } = kind.identify(live, step.context);
  const holder = claims.holderOf(id);
  if (holder === undefined || holder === keyOf(step.context.urn)) return;
  step.subject = undefined;
  throw new CloudError(
    "invalid",
    `${id} belongs to the resource ${holder}. Give this one another logical name.`,
  );
}

function resume(kind: Kind, { as, live }: Existing, spec: Values, step: Step): Promise<unknown> {
  step.accepted(kind.identify(live, step.context).id);
  if (kind.isDead?.(kind.observe(live, step))) {
    step.warn(`The adopted ${kind.noun} is beyond use. The next \`pulumi up\` replaces it.`);
    return Promise.resolve(live);
  }
  const managed: Managed = as === "ours" ? "all" : [];
  return converge(kind, live, spec, step, managed);
}

export function subjectId(kind: Kind, { subject, context }: Step): string | undefined {
  return subject?.live === undefined ? subject?.id : kind.identify(subject.live, context).id;
}

/** Confirms that nothing of a failed create remains, before it is forgotten or tried elsewhere. */
async function discardSubject(kind: Kind, step: Step): Promise<void> {
  const id = subjectId(kind, step);
  const live = id === undefined ? undefined : await kind.get(id, step);
  if (live && kind.identify(live, step.context).owner === step.context.owner) {
    await unlessGone(kind.remove(live, step));
  }
  step.subject = undefined;
}

function noRoom(refusals: { label: string; error: CloudError }[]): Error {
  const [first] = refusals;
  if (first && refusals.length === 1) return first.error;
  const reasons = refusals.map(({ label, error }) => `\n  ${label}: ${error.message}`);
  return new CloudError("stock-out", `none of the zones had room.${reasons.join("")}`);
}
