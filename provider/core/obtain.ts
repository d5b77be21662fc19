/** Find-or-create, across every place that a declaration allows. */
import { admit } from "./admit";
import { Claims } from "./claims";
import type { Managed } from "./compare";
import { converge } from "./converge";
import { CloudError, isClass, unlessGone } from "./errors";
import type { Values } from "./fields";
import type { Kind } from "./kind";
import { keyOf } from "./meta";
import type { Task } from "./task";

type Origin = "made" | "ours" | "adopted";

/** The object that `spec` declares, ready for use. It is made only if there is none. */
export async function obtain(kind: Kind, spec: Values, task: Task): Promise<unknown> {
  const places = kind.placements?.(spec) ?? [{ label: "", spec }];
  const refusals: { label: string; error: CloudError }[] = [];
  let origin: Origin | undefined;

  async function attempt(placed: Values): Promise<unknown> {
    const existing = await findExisting(kind, spec, task);
    if (existing) {
      origin ??= existing.as;
      return resume(kind, existing, spec, task);
    }
    origin = "made";
    task.subject = undefined;
    const made = await kind.create(placed, task).catch((error: unknown) => {
      // The name may be held by our own earlier request. The next look tells.
      throw isClass(error, "exists") ? new CloudError("transient", error.message) : error;
    });
    return converge(kind, made, spec, task, []);
  }

  for (let place = places[0]; place; place = places[refusals.length]) {
    const placed = place.spec;
    try {
      return await task.persist(() => attempt(placed));
    } catch (error) {
      if (
        !isClass(error, "stock-out", "quota") ||
        origin === "adopted" ||
        (task.meta.retain && task.subject)
      )
        throw error;
      await task.persist(() => discardSubject(kind, task));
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

async function findExisting(kind: Kind, spec: Values, task: Task): Promise<Existing | undefined> {
  const listed = ((await kind.find?.(spec, task)) ?? []).map(
    (live) => kind.identify(live, task.meta).id,
  );
  const ids = new Set([...listed, subjectId(kind, task)].filter((id) => id !== undefined));
  const found = await Promise.all([...ids].map((id) => kind.get(id, task)));
  const admissions = admit(kind, found.filter(Boolean), spec, task);
  let chosen: Existing | undefined;
  for (const admission of admissions) {
    if (admission.as === "refused") {
      task.subject = undefined;
      throw new CloudError("invalid", `${admission.problem.field} ${admission.problem.reason}`);
    }
    await refuseIfHeld(kind, admission.live, task);
    if (admission.as !== "obsolete" && !chosen) {
      chosen = { as: admission.as, live: admission.live };
    } else {
      task.inform(
        `Deleting ${kind.identify(admission.live, task.meta).id}, left by an earlier attempt.`,
      );
      await unlessGone(kind.remove(admission.live, task));
    }
  }
  return chosen;
}

/** Under `--skip-preview`, a create can start before the engine has checked the object's holder. */
async function refuseIfHeld(kind: Kind, live: unknown, task: Task): Promise<void> {
  const claims = Claims.of(task.run);
  await claims.settled();
  const { id } = kind.identify(live, task.meta);
  const holder = claims.holderOf(id);
  if (holder === undefined || holder === keyOf(task.meta.urn)) return;
  task.subject = undefined;
  throw new CloudError(
    "invalid",
    `${id} belongs to the resource ${holder}. Give this one another logical name.`,
  );
}

function resume(kind: Kind, { as, live }: Existing, spec: Values, task: Task): Promise<unknown> {
  task.accepted(kind.identify(live, task.meta).id);
  if (kind.isDead?.(kind.observe(live, task))) {
    task.warn(`The adopted ${kind.noun} is beyond use. The next \`pulumi up\` replaces it.`);
    return Promise.resolve(live);
  }
  const managed: Managed = as === "ours" ? "all" : [];
  return converge(kind, live, spec, task, managed);
}

export function subjectId(kind: Kind, { subject, meta }: Task): string | undefined {
  return subject?.live === undefined ? subject?.id : kind.identify(subject.live, meta).id;
}

/** Confirms that nothing of a failed create remains, before it is forgotten or tried elsewhere. */
async function discardSubject(kind: Kind, task: Task): Promise<void> {
  const id = subjectId(kind, task);
  const live = id === undefined ? undefined : await kind.get(id, task);
  if (live && kind.identify(live, task.meta).owner === task.meta.owner) {
    await unlessGone(kind.remove(live, task));
  }
  task.subject = undefined;
}

function noRoom(refusals: { label: string; error: CloudError }[]): Error {
  const [first] = refusals;
  if (first && refusals.length === 1) return first.error;
  const reasons = refusals.map(({ label, error }) => `\n  ${label}: ${error.message}`);
  return new CloudError("stock-out", `none of the zones had room.${reasons.join("")}`);
}
