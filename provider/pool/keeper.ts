/** A pool as `keep` tends it: by the declaration that state records, and without the engine. */
import { isDeepStrictEqual } from "node:util";
import { describeState } from "../lifecycle/health";
import { HOUR } from "../run/run";
import type { Step } from "../run/step";
import { atOnce } from "../run/at-once";
import { recordedDeclaration } from "./declaration";
import { ledgerOf } from "./ledger";
import {
  type Action,
  type Ask,
  type Delete,
  isLive,
  isQueued,
  seatsById,
  type Situation,
} from "./model";
import { stateOf } from "./outputs";
import { waitingSince } from "./placement";
import { Session, type View } from "./session";
import { unfinished, worthDoing } from "./settle";
import type { Source } from "./source";
import type { Event } from "./tasks";

/** The slot that an event is about, if it is about one. */
export interface About {
  name?: string;
  zone?: string;
  state?: string;
}

export type Report = (event: string, text: string, about?: About) => void;

const ASKED: Partial<Record<Ask["why"], string>> = {
  extra: ", as an extra place",
  surge: ", to take over from an outdated member",
  outdated: ", by the new declaration",
};

const DELETED: Record<Delete["why"], string> = {
  dead: "it was dead",
  surplus: "no slot needs it",
  moved: "it has moved",
  loser: "another member holds its slot",
  outdated: "it was outdated",
  unwell: "it stayed unwell",
  ended: "the pool's time is over",
};

export class PoolKeeper {
  private readonly session: Session;
  private view?: View;
  /** The status in which each member was last reported, or first seen. */
  private told?: Map<string, string>;
  private haltedBy?: string;

  constructor(
    private readonly source: Source,
    private step: Step,
    private readonly report: Report,
  ) {
    const declaration = recordedDeclaration(source, step);
    this.session = new Session(step, declaration, ledgerOf(step.recorded), (event) =>
      this.tell(event),
    );
  }

  /** Takes the pool as state now records it. Returns whether that is news. */
  redeclare(step: Step): boolean {
    const gist = ({ recorded, context }: Step): unknown => [recorded, context];
    if (isDeepStrictEqual(gist(step), gist(this.step))) return false;
    const { slots, members } = ledgerOf(step.recorded);
    this.step = step;
    this.session.roster.redeclare(recordedDeclaration(this.source, step), members);
    this.session.slots = slots;
    return true;
  }

  /** Looks, and returns what can be done now. Without `extras`, it does as a run that does not stay. */
  async plan(extras?: Situation["extras"]): Promise<Action[]> {
    const { session } = this;
    const { executor, roster } = session;
    await session.look();
    const view = (this.view = session.view(extras));
    this.reportChanges(view);
    for (const [id, { member }] of extras ? executor.asker.made : [])
      if (!roster.entries.has(id) && view.now - member.since > HOUR) executor.asker.made.delete(id);
    const actions = extras ? view.actions : this.isBusy ? worthDoing(session, view) : [];
    return actions.filter(
      (action) =>
        !executor.isHeldUp(action) && (action.do !== "ask" || executor.roomFor(action) > 0),
    );
  }

  act(actions: Action[]): Promise<void> {
    return this.session.executor.act(actions);
  }

  /**
   * For a pool that has gone: withdraws what was asked for since `since`, and the extra places.
   * Returns whether it could.
   */
  async withdraw(since: number): Promise<boolean> {
    const { executor, tasks } = this.session;
    const { made } = executor.asker;
    // An ask whose answer was lost shows in no reading, so these go by what was sent.
    const late = [...made.values()].flatMap(({ member }) =>
      member.since >= since && !this.step.context.retain ? member : [],
    );
    const ids = new Set(late.map(({ id }) => id));
    await Promise.all(late.map(({ id }) => tasks.running.get(id)));
    const extras = this.session
      .view()
      .seats.flatMap(({ members, holder }) => members.filter((one) => one !== holder))
      .filter((one) => isQueued(one) && made.get(one.id)?.why === "extra" && !ids.has(one.id));
    await atOnce(extras, (member) =>
      executor.tender.remove({ do: "delete", why: "surplus", member }),
    );
    // One without the stack's mark has been released.
    await atOnce(late, (member) =>
      executor.tender.discard(
        { do: "delete", why: "surplus", member },
        (now) => !!now.identity?.stack,
      ),
    );
    await tasks.finished();
    return ![...late, ...extras].some(({ id }) => tasks.troubles.all.has(id));
  }

  /** Whether the last look left something that a run that does not stay would wait for. */
  get isBusy(): boolean {
    return !!this.view && unfinished(this.session, this.view) !== undefined;
  }

  /** Whether the last look showed a loss that stands, or something that could not be done. */
  get hasFindings(): boolean {
    const { seats = [], readings, halted } = this.view ?? {};
    const isShort = seats.some(({ holder }) =>
      holder ? !isLive(holder) || readings?.get(holder.id)?.health?.partlyLost : !this.isIncomplete,
    );
    return isShort || !!halted || this.session.tasks.troubles.all.size > 0;
  }

  /** The slots that had nothing running at the last look, and since when at the latest. */
  get waiting(): (About & { name: string; since: number })[] {
    const { session, view } = this;
    return (view?.seats ?? []).flatMap(({ slot, holder, members }) => {
      if (members.some(({ status }) => status === "running" || status === "unwell")) return [];
      const times = members
        .filter(isLive)
        .map((one) => waitingSince(session.declaration.policy, one));
      const reading = holder && view?.readings.get(holder.id);
      const state = reading ? stateOf(reading) : "EMPTY";
      return [
        {
          name: session.nameOf(slot),
          zone: holder?.zone,
          state,
          since: Math.min(Date.now(), ...times),
        },
      ];
    });
  }

  get isIncomplete(): boolean {
    return this.unseen.length > 0;
  }

  get unseen(): string[] {
    return this.session.roster.unseen;
  }

  private reportChanges({ readings, seats, halted }: View): void {
    const { session, told } = this;
    const seated = seatsById(seats);
    this.told = new Map();
    for (const [id, reading] of readings) {
      const { member, health } = reading;
      const before = told?.get(id);
      const isOurDoing = session.roster.doomed.has(id) || before === "deleted";
      const event = isOurDoing ? "deleted" : isLive(member) ? member.status : "lost";
      this.told.set(id, before === "lost" ? before : event);
      const isNews = event === "lost" || event === "unwell" || (event === "running" && told);
      if (!isNews || event === before) continue;
      const state = describeState({ state: stateOf(reading) }, health);
      const { zone } = member;
      const name = session.nameOf(seated.get(id)?.slot ?? member.slot);
      this.report(event, `${name} is ${state} in ${zone}`, { name, zone, state: stateOf(reading) });
    }
    if (halted && halted.id !== this.haltedBy)
      this.report(
        "halted",
        `${this.step.logicalName}: new members keep failing, so the rollout has stopped. Undo or correct the change.`,
      );
    this.haltedBy = halted?.id;
  }

  private tell(event: Event): void {
    const { session, report } = this;
    if (event.did === "ask") {
      const { slot, zone, why, after } = event.action;
      const name = session.nameOf(slot);
      if (why === "move") report("moved", `${name} from ${after?.zone} to ${zone}`, { name, zone });
      else report("asked", `${name} in ${zone}${ASKED[why] ?? ""}`, { name, zone });
    } else if (event.did === "delete" || event.did === "update") {
      const { id, slot, zone } = event.did === "delete" ? event.action.member : event.member;
      const name = session.nameOf(slot);
      if (event.did === "update") return report("updated", `${name} in ${zone}`, { name, zone });
      const { why } = event.action;
      this.told?.set(id, "deleted");
      if (why !== "moved") report("deleted", `${name} in ${zone}: ${DELETED[why]}`, { name, zone });
    } else {
      const { about, message } = event;
      if (typeof about === "string")
        return report("failed", `${this.step.logicalName} in ${about}: ${message}`, {
          zone: about,
        });
      const name = session.nameOf(about.slot);
      report("failed", `${name}: ${message}`, { name });
    }
  }
}
