/** Pools, as the commands see them: a member at a time. */
import { isDead } from "../lifecycle/health";
import { readingStep } from "../lifecycle/read";
import { observeDiscreetly } from "../lifecycle/secrets";
import { atOnce } from "../run/at-once";
import { PoolKeeper, type Report } from "../pool/keeper";
import { type LivePool, sourceAmong, sourcesOf } from "../pool/kind";
import { hasEnded, isLive, seatsById } from "../pool/model";
import { isUpToDate, stateOf } from "../pool/outputs";
import { memberStep, type Reading } from "../pool/reading";
import { isUnseen } from "../pool/seating";
import type { Run } from "../run/run";
import type { Step } from "../run/step";
import type { Observation } from "./observation";
import type { Tracked } from "./state";

export const isPool = ({ kind }: Pick<Tracked, "kind">): boolean => sourcesOf(kind).length > 0;

export const stepOn = ({ kind, recorded, context }: Tracked, run: Run): Step =>
  readingStep(kind, run, { values: recorded, context });

export function keeperOf(tracked: Tracked, run: Run, report: Report): PoolKeeper | undefined {
  if (!isPool(tracked)) return undefined;
  const source = sourceAmong(sourcesOf(tracked.kind), tracked.recorded);
  return new PoolKeeper(source, stepOn(tracked, run), report);
}

/** One observation for each member and each empty slot. A pool with neither has one of its own. */
export function observeMembers(tracked: Tracked, { session, view }: LivePool): Observation[] {
  const { declaration, roster, step } = session;
  const { member: kind } = declaration.source;
  const { seats, readings, now } = view;
  const seatOf = seatsById(seats);
  const dismissed = new Set([
    ...view.leaving,
    ...view.actions.flatMap((action) => (action.do === "delete" ? action.member : [])),
  ]);
  const observe = (reading: Reading): Observation => {
    const { member, health = { phase: "pending" }, causes, live } = reading;
    const seat = seatOf.get(member.id);
    const isHolder = seat?.holder?.id === member.id;
    const role = isHolder ? "holder" : seat && !dismissed.has(member) ? "spare" : "surplus";
    const notes = [
      role === "spare" && "a further place for its slot",
      role === "surplus" && "no slot needs it, so `keep` or `pulumi up` deletes it",
      isLive(member) && member.outdated && `outdated in ${causes.join(", ")}`,
      isLive(member) && !member.outdated && member.drifted && "has a change still to come",
    ];
    const spec = declaration.specIn(member.zone, reading.name);
    return {
      ...tracked,
      kind,
      id: member.id,
      name: session.nameOf(seat?.slot ?? member.slot),
      condition: isDead(health) ? "dead" : "present",
      state: stateOf(reading),
      outputs: {
        ...spec,
        ...observeDiscreetly(kind, live, memberStep(step.run, declaration, spec)),
      },
      health: { ...health, reason: health.reason && step.run.secrets.hide(health.reason) },
      member: { pool: tracked.name, role, upToDate: isUpToDate(member) },
      note: notes.filter(Boolean).join("; ") || undefined,
    };
  };
  const [zone = "", ...others] = declaration.policy.zones;
  const empty = seats
    .filter(({ holder }) => !holder && !tracked.creating)
    .map((seat): Observation => {
      const isHidden = isUnseen(seat, { slots: session.slots, unseen: roster.unseen });
      return {
        ...tracked,
        kind,
        name: session.nameOf(seat.slot),
        outputs: { ...declaration.specIn(zone), zone: others.length > 0 ? undefined : zone },
        member: { pool: tracked.name, role: "holder", upToDate: false },
        ...(isHidden
          ? {
              condition: "unknown",
              state: "UNREADABLE",
              error: `${roster.unseen.join(", ")} could not be reached.`,
            }
          : {
              condition: "gone",
              state: "EMPTY",
              note: "nothing is asked for. `keep` or `pulumi up` asks",
            }),
      };
    });
  const all = [...[...readings.values()].map(observe), ...empty];
  if (all.length > 0 || tracked.creating) return all;
  const state = hasEnded(declaration.policy, now) ? "ENDED" : "EMPTY";
  return [{ ...tracked, condition: "present", state, outputs: {}, health: { phase: "idle" } }];
}

/**
 * Takes the stack's mark off each member. The pool's own stays, by which it knows them if it is
 * declared again. Returns false if any has to keep it.
 */
export async function unmarkMembers({ session, view }: LivePool, step: Step): Promise<boolean> {
  const { declaration, roster } = session;
  const { member: kind } = declaration.source;
  const context = { ...step.context, retain: true };
  let isClean = roster.unseen.length === 0;
  await atOnce([...view.readings.keys()], async (id) => {
    const now = await roster.read(id);
    if (now?.identity?.stack === undefined) return;
    const { member, name, live } = now;
    const spec = declaration.specIn(member.zone, name);
    const own = memberStep(step.run, declaration, spec, {
      timeoutKey: "update",
      timeoutMs: step.deadline - step.run.now(),
    });
    const marked = member.markable && isLive(member) ? await kind.mark?.(live, context, own) : live;
    if (kind.identify(marked, step.context).stack !== undefined) isClean = false;
  });
  return isClean;
}
