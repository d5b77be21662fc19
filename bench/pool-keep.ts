/** How the built commands, with their own defaults, watch over a pool that runs. */
import assert from "node:assert/strict";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import type { Emulator, LoggedRequest } from "../emulator";
import { DEFAULTS } from "../emulator/options";
import { command, startCommand } from "../test/cli/engine";
import { countIn, OTHER_ZONE, SLICE } from "../test/cli/fixtures";
import { type Project, UP } from "../test/support/engine";
import { type PulumiContender, runningPool } from "./contenders";
import {
  type Bench,
  enter,
  eventually,
  fixed,
  median,
  report,
  restart,
  secondsToReplace,
} from "./harness";

const PHASES = 7;
const IDLE_LOOKS = 5;
/** A busy `keep` looks every second, so a longer silence means that it is idle. */
const SILENCE_MS = 2000;

const isPage = ({ method, path }: LoggedRequest): boolean =>
  method === "GET" && /\/(nodes|queuedResources)(\?|$)/.test(path);

async function poolThatRuns(bench: Bench, count: number): Promise<PulumiContender> {
  const size = { count, operationMs: 10, parallel: count };
  restart(bench, size.operationMs);
  const entrant = await enter(runningPool, bench, size);
  await entrant.timed("create");
  bench.emulator.setOperationMs(DEFAULTS.operationMs);
  return entrant;
}

/** Does `work` while a program runs in the background, and then stops the program. */
async function during<T>(
  { child, finished }: ReturnType<Project["start"]>,
  work: () => Promise<T>,
): Promise<T> {
  try {
    return await work();
  } finally {
    child.kill();
    await finished;
  }
}

/** The requests since `mark`, split at each silence. Those of the update that holds the lock are left out. */
function looksSince(emulator: Emulator, mark: number): LoggedRequest[][] {
  const looks: LoggedRequest[][] = [];
  let last = -Infinity;
  for (const request of emulator.requests.slice(mark)) {
    if (request.path.includes(`/${OTHER_ZONE}/`)) continue;
    if (request.time - last > SILENCE_MS) looks.push([]);
    looks.at(-1)?.push(request);
    last = request.time;
  }
  return looks;
}

/** Waits until `keep` has slept between two looks, and returns for how many milliseconds. */
async function idleInterval(emulator: Emulator): Promise<number> {
  const mark = emulator.requests.length;
  const looks = (): LoggedRequest[][] => looksSince(emulator, mark);
  await eventually("an idle look", () => (looks()[1]?.length ?? 0) >= 2);
  const [before, after] = looks() as [LoggedRequest[], LoggedRequest[]];
  return after[0]!.time - before.at(-1)!.time;
}

/** Does `work` while an `up` of the same stack waits for a request in a full zone. */
async function underLock<T>(
  emulator: Emulator,
  project: Project,
  work: () => Promise<T>,
): Promise<T> {
  emulator.setCapacity(OTHER_ZONE, 0);
  appendFileSync(
    join(project.dir, "index.js"),
    `new tpu.QueuedResource("other", ${JSON.stringify({ zone: OTHER_ZONE, node: SLICE })});`,
  );
  const update = project.start("pulumi", ["--non-interactive", ...UP]);
  return during(update, async () => {
    await eventually("the other update", () => countIn(emulator, "WAITING_FOR_RESOURCES") === 1);
    const result = await work();
    assert.match(await project.fails(...UP), /currently locked/);
    emulator.setCapacity(OTHER_ZONE, 1);
    const { code, output } = await update.finished;
    assert.equal(code, 0, output);
    return result;
  });
}

/** From a preemption to the new request. The first loss comes just after a look, which is the worst time. */
export async function heal(bench: Bench): Promise<void> {
  const { emulator } = bench;
  const size = 50;
  const { project, remove } = await poolThatRuns(bench, size);
  const isWhole = (): boolean =>
    countIn(emulator, "ACTIVE") === size && emulator.queuedResources().length === size + 1;
  const trials: { seconds: number; interval: number }[] = [];
  await during(startCommand(project, "keep"), () =>
    underLock(emulator, project, async () => {
      for (let phase = 0; phase < PHASES; phase++) {
        const interval = await idleInterval(emulator);
        await delay((interval * phase) / PHASES);
        trials.push({ seconds: await secondsToReplace(emulator, 1), interval });
        await eventually("the pool to be whole", isWhole);
      }
    }),
  );
  remove();
  const all = trials.map(({ seconds }) => seconds);
  const interval = median(trials.map((one) => ({ seconds: one.interval / 1000 }))).seconds;
  report(
    `Seconds to the new request, at ${PHASES} phases of keep's ${fixed(interval)} s interval`,
    all.map((one) => fixed(one)).join(", "),
  );
  report(
    "From a preemption to the new request, while another update holds the lock",
    `median ${fixed(median(trials).seconds)} s, worst ${fixed(Math.max(...all))} s`,
    "at most 10 s",
    Math.max(...all) <= 10,
  );
}

/** Every request counts, whether it is a list's or not, and no page may be read twice. */
export async function idle(bench: Bench): Promise<void> {
  const { emulator } = bench;
  const size = 1000;
  const { project, remove } = await poolThatRuns(bench, size);
  const needed = 2 * Math.ceil(size / DEFAULTS.pageSize);
  const judge = (name: string, looks: LoggedRequest[][]): void => {
    const pages = looks.map((look) => look.filter(isPage).length);
    const others = looks.flat().filter((request) => !isPage(request)).length;
    report(
      `Requests for an idle look at ${size} members, by ${name}`,
      `${pages.join(", ")} list pages; ${others} other requests`,
      `only the ${needed} pages of requests and nodes`,
      others === 0 && pages.every((count) => count === needed),
    );
  };

  let mark = emulator.requests.length;
  // A look is over only once the next has begun.
  await during(startCommand(project, "keep"), async () => {
    await eventually("keep's looks", () => looksSince(emulator, mark).length > IDLE_LOOKS);
  });
  judge("keep", looksSince(emulator, mark).slice(0, IDLE_LOOKS));

  mark = emulator.requests.length;
  await command(project, 0, "status");
  judge("status", [emulator.requests.slice(mark)]);
  remove();
}
