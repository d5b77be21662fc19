/**
 * The half of `keep` that tends pools. It takes no lock and runs no engine, so it reads state before
 * it writes and again after it has asked, and gives way to whatever Pulumi is doing to a pool.
 */
import { setTimeout as delay } from "node:timers/promises";
import {
  isPool,
  keeperOf,
  messageOf,
  MINUTE,
  type Pace,
  type PendingOperation,
  type PoolKeeper,
  readState,
  Run,
  SECOND,
  stepOn,
  type StoredResource,
  type Tracked,
} from "../../provider/inspect";
import type { Journal } from "../output/journal";
import type { Stack } from "../stack/stack";

export interface PoolOptions {
  once?: boolean;
  /** The time between looks, in milliseconds. */
  interval: number;
  /** How long `once` waits for a lock, or for a lost TPU to finish going away. */
  wait: number;
  pace?: Partial<Pace>;
  signal: AbortSignal;
}

/** State is read again after this long, to learn of what others have changed. */
export const STATE_LIFE = MINUTE;

interface Pool {
  tracked: Tracked;
  keeper: PoolKeeper;
  run: Run;
  /** What Pulumi has begun to do to it. */
  pending?: "updating" | "deleting";
  /** How often state has shown a new record of it. */
  changes: number;
  isUnreadable?: boolean;
  /** When state last showed that it could be acted on. */
  clearAt: number;
}

const ASIDE = {
  updating: "Pulumi is updating it. If that run was killed, `pulumi up` finishes it.",
  deleting:
    "Pulumi has begun to delete it, and has not finished. Finish that, or run `pulumi up` to have it back.",
};

export class PoolsKeeper {
  private pools = new Map<string, Pool>();
  /** One for each set of settings, so that its pools share their lists and the throttle. */
  private readonly runs = new Map<string, Run>();
  private readonly withdrawals = new Set<Promise<void>>();
  private readAt = -Infinity;

  constructor(
    private readonly stack: Stack,
    private readonly options: PoolOptions,
    private readonly journal: Journal,
  ) {}

  get count(): number {
    return this.pools.size;
  }

  get outcome(): { findings: boolean; incomplete: boolean } {
    const pools = [...this.pools.values()];
    return {
      findings: pools.some(({ keeper }) => keeper.hasFindings),
      incomplete: pools.some(({ keeper, isUnreadable }) => isUnreadable || keeper.isIncomplete),
    };
  }

  /** Takes a reading of state that began at `readAt`. */
  learn(resources: StoredResource[], operations: PendingOperation[], readAt: number): void {
    if (readAt < this.readAt) return;
    this.readAt = readAt;
    const before = this.pools;
    this.pools = new Map();
    for (const tracked of readState(resources).tracked.filter(isPool)) {
      const { id, stored, account } = tracked;
      const run = this.runFor(account.run);
      const report = (event: string, text: string): void =>
        this.journal.log(event, run.secrets.hide(text));
      const known = before.get(id);
      const keeper = known?.run === run ? known.keeper : keeperOf(tracked, run, report);
      if (!keeper) continue;
      const isNews = keeper !== known?.keeper || keeper.redeclare(stepOn(tracked, run));
      const begun = (type: string): boolean =>
        operations.some((one) => one.type === type && one.resource.urn === stored.urn);
      const pending =
        stored.pendingReplacement || begun("deleting")
          ? "deleting"
          : begun("updating")
            ? "updating"
            : undefined;
      const pool: Pool = known ?? { tracked, keeper, run, changes: 0, clearAt: Infinity };
      this.pools.set(
        id,
        Object.assign(pool, {
          tracked,
          keeper,
          run,
          pending,
          changes: pool.changes + Number(isNews),
        }),
      );
    }
    for (const [id, pool] of before) {
      if (this.pools.has(id) && pool.pending !== "deleting") continue;
      const withdrawal = pool.keeper
        .withdraw(pool.clearAt)
        .finally(() => this.withdrawals.delete(withdrawal));
      this.withdrawals.add(withdrawal);
      pool.clearAt = Infinity;
    }
  }

  async run(): Promise<void> {
    const { once, interval, wait, signal } = this.options;
    const deadline = Date.now() + wait;
    try {
      while (!signal.aborted) {
        const next = await this.pass(once ? undefined : "ask").catch((error: unknown) => {
          if (once) throw error;
          if (!signal.aborted) this.journal.say("pools", "error", messageOf(error));
          return "idle";
        });
        if (once && (next === "idle" || Date.now() >= deadline)) break;
        // The lists pace a busy pool's looks.
        if (next !== "acted")
          await delay(next === "busy" ? Math.min(interval, SECOND) : interval, undefined, {
            signal,
          }).catch(() => undefined);
      }
      // Nobody would be left to withdraw the losers.
      if (!once) await this.pass("withdraw").catch(() => undefined);
      await Promise.all(this.withdrawals);
    } finally {
      for (const run of this.runs.values()) run.stop();
    }
  }

  private runFor({ settings }: Run): Run {
    const key = JSON.stringify(settings);
    const pace = { poll: Math.min(this.options.interval, SECOND), ...this.options.pace };
    const log = (level: string, message: string): void => {
      if (level === "warning") this.journal.log("warning", message);
    };
    const run = this.runs.get(key) ?? new Run(settings, { pace, log, restoring: true });
    this.runs.set(key, run);
    return run;
  }

  private async readState(): Promise<void> {
    const began = Date.now();
    this.learn(await this.stack.resources(), this.stack.pending(), began);
  }

  private async pass(extras?: "ask" | "withdraw"): Promise<"idle" | "waiting" | "busy" | "acted"> {
    const { stack, journal } = this;
    if (this.count > 0 && extras === "ask" && Date.now() - this.readAt > STATE_LIFE)
      await this.readState();
    const plans = await Promise.all(
      [...this.pools.values()].map((pool) => this.plan(pool, extras)),
    );
    const due = plans.filter(({ actions }) => actions.length > 0);
    if (due.length === 0)
      return plans.some(({ pool }) => !pool.isUnreadable && pool.keeper.isBusy) ? "busy" : "idle";

    // The look came first, so whatever a later update makes is not in these plans.
    const refills = due.some(({ actions }) =>
      actions.some((one) => one.do === "ask" && (one.why === "empty" || one.why === "lost")),
    );
    const [isDestroying] = await Promise.all([
      refills && stack.destroyIsUnfinished(),
      this.readState(),
    ]);
    const current = due.filter(
      ({ pool, changes }) => this.pools.get(pool.tracked.id) === pool && pool.changes === changes,
    );
    const clear = current.filter(({ pool }) => {
      const { name, id } = pool.tracked;
      const pending = pool.pending ?? (isDestroying ? "deleting" : undefined);
      if (pending) journal.say(`${id} aside`, "skipped", `${name}: ${ASIDE[pending]}`);
      else journal.forget(`${id} aside`);
      return !pending;
    });
    if (clear.length === 0)
      return current.length < due.length
        ? "acted"
        : current.some(({ pool }) => pool.pending === "updating")
          ? "waiting"
          : "idle";

    for (const { pool, actions } of clear) {
      pool.clearAt = Math.min(pool.clearAt, Date.now());
      await pool.keeper.act(actions);
    }
    if (clear.some(({ actions }) => actions.some((one) => one.do === "ask")))
      await this.readState();
    for (const { pool } of clear) pool.clearAt = Infinity;
    journal.forget("pools");
    return "acted";
  }

  private async plan(
    pool: Pool,
    extras?: "ask" | "withdraw",
  ): Promise<{ pool: Pool; changes: number; actions: Awaited<ReturnType<PoolKeeper["plan"]>> }> {
    const { keeper, tracked, run, changes } = pool;
    const complain = (cause: string): void =>
      this.journal.say(tracked.id, "unreadable", `${tracked.name}: ${run.secrets.hide(cause)}`);
    try {
      const planned = await keeper.plan(extras);
      pool.isUnreadable = false;
      if (keeper.isIncomplete) complain(`${keeper.unseen.join(", ")} could not be reached.`);
      else this.journal.forget(tracked.id);
      const actions = planned.filter(
        (one) => extras !== "withdraw" || (one.do === "delete" && one.why !== "dead"),
      );
      return { pool, changes, actions };
    } catch (error) {
      pool.isUnreadable = true;
      complain(messageOf(error));
      return { pool, changes, actions: [] };
    }
  }
}
