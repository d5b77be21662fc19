/** What `pulumi up` costs when it makes a pool. */
import assert from "node:assert/strict";
import type { Emulator } from "../emulator";
import { askedPool, openTofu, runningPool, type Setup } from "./contenders";
import { type Bench, enter, fixed, mean, median, report, restart, ROUNDS } from "./harness";

const COUNT = 200;
const ARRIVAL_SECONDS = [18, 20, 22];
const SAMPLE_MS = 50;
/** A node is seen READY only at the next sample, which a busy machine delays. */
const SAMPLING_SLACK_SECONDS = 0.5;

interface Racer {
  name: string;
  setup: Setup;
  /** How many of the emulator's steps lie between a create and READY. */
  steps: number;
}

/** A queued resource is accepted, joins the line and is provisioned. A plain node is only created. */
const RACERS: Racer[] = [
  { name: "ours", setup: runningPool, steps: 3 },
  { name: "OpenTofu", setup: openTofu, steps: 1 },
];

interface Race {
  seconds: number;
  /** For each node, the seconds from its create until it was seen READY. */
  arrivals: number[];
}

/** When each node was first seen READY during `work`, by its short name. The emulator does not record it. */
async function readyTimes<T>(
  emulator: Emulator,
  work: () => Promise<T>,
): Promise<[T, Map<string, number>]> {
  const times = new Map<string, number>();
  const sample = (): void => {
    for (const { node } of Object.values(emulator.state.nodes)) {
      const id = node.name.slice(node.name.lastIndexOf("/") + 1);
      if (node.state === "READY" && !times.has(id)) times.set(id, Date.now());
    }
  };
  const timer = setInterval(sample, SAMPLE_MS);
  const result = await work().finally(() => clearInterval(timer));
  sample();
  return [result, times];
}

async function race(bench: Bench, { name, setup, steps }: Racer, arrival: number): Promise<Race> {
  const operationMs = Math.ceil((arrival * 1000) / steps);
  restart(bench, operationMs);
  const entrant = await enter(setup, bench, { count: COUNT, operationMs, parallel: COUNT });
  const [{ seconds, requests }, ready] = await readyTimes(bench.emulator, () =>
    entrant.timed("create"),
  );
  entrant.remove();
  const arrivals = requests
    .filter(({ method }) => method === "POST")
    .map(
      ({ path, time }) => ((ready.get(/Id=([^&]+)/.exec(path)?.[1] ?? "") ?? NaN) - time) / 1000,
    );
  assert.equal(arrivals.length, COUNT);
  assert.ok(
    Math.min(...arrivals) >= arrival && mean(arrivals) <= arrival + SAMPLING_SLACK_SECONDS,
    `The race is unfair: nodes of ${name} took ${span(arrivals)} to arrive, not ${arrival} s.`,
  );
  return { seconds, arrivals };
}

const span = (all: number[]): string =>
  `${fixed(Math.min(...all), 2)} to ${fixed(Math.max(...all), 2)} s`;

/** From the tool's start to its exit with every node READY. The tools take turns. */
export async function twoHundred(bench: Bench): Promise<void> {
  const tools = RACERS.map((racer) => ({ racer, medians: [] as number[] }));
  for (const arrival of ARRIVAL_SECONDS) {
    const runs = tools.map((tool) => ({ ...tool, races: [] as Race[] }));
    for (let round = 0; round < ROUNDS; round++)
      for (const { racer, races } of runs) races.push(await race(bench, racer, arrival));
    for (const { medians, races } of runs) medians.push(median(races).seconds);
    const each = (figure: (races: Race[]) => string): string =>
      runs.map(({ racer, races }) => `${racer.name} ${figure(races)}`).join(", ");
    report(
      `Until ${COUNT} run, each taking ${arrival} s`,
      each((races) => {
        const rounds = races.map(({ seconds }) => fixed(seconds)).join(", ");
        return `${fixed(median(races).seconds)} s (${rounds})`;
      }),
    );
    report(
      `From a create to READY, set to ${arrival} s`,
      each((races) => span(races.flatMap(({ arrivals }) => arrivals))),
    );
  }
  const [us, tofu] = tools.map(({ medians }) => mean(medians)) as [number, number];
  report(
    `Mean time until ${COUNT} run`,
    `ours ${fixed(us)} s, OpenTofu ${fixed(tofu)} s: ${fixed(us / tofu, 2)}`,
    "below OpenTofu's",
    us < tofu,
  );
}

/** Operations take as long as in `scale`, which asks for as many VMs. */
export async function thousand(bench: Bench): Promise<void> {
  const size = { count: 1000, operationMs: 2000, parallel: 1000 };
  const rounds: { seconds: number; peakMegabytes: number }[] = [];
  for (let round = 0; round < ROUNDS; round++) {
    restart(bench, size.operationMs);
    const entrant = await enter(askedPool, bench, size);
    const usage = { cpuSeconds: NaN, peakMegabytes: NaN };
    const { seconds } = await entrant.timed("create", usage);
    entrant.remove();
    rounds.push({ seconds, ...usage });
  }
  const { seconds } = median(rounds);
  const peaks = rounds.map(({ peakMegabytes }) => peakMegabytes);
  report(
    `Ask for ${size.count}`,
    `${fixed(seconds)} s (${rounds.map((one) => fixed(one.seconds)).join(", ")})`,
    "at most 40 s",
    seconds <= 40,
  );
  report(
    `The provider's peak memory, asking for ${size.count}`,
    `${fixed(Math.max(...peaks), 0)} MB (${peaks.map((one) => fixed(one, 0)).join(", ")})`,
    "at most 300 MB",
    Math.max(...peaks) <= 300,
  );
}
