/** `status`: one live table of a stack's accelerators and jobs. */
import { setTimeout as delay } from "node:timers/promises";
import { styleText } from "node:util";
import {
  type Capacity,
  capacityOf,
  formatSpan,
  isLost,
  type Machines,
  machinesOf,
  messageOf,
  type Observation,
  type Price,
  pricesOf,
  readState,
  reasonOf,
  type Standing,
  standingOf,
  survey,
  trackAll,
} from "../../provider/inspect";
import { money, priceNotes, sumOf } from "../output/money";
import { renderTable } from "../output/table";
import { byText, printable, printableLines, renderJson } from "../output/text";
import { EXIT, exitCode, type Stack, type Terminal } from "../stack/stack";

export interface StatusOptions {
  json?: boolean;
  /** False leaves out prices, and asks for none. */
  cost?: boolean;
  watch?: boolean;
  /** The time between looks under `watch`, in milliseconds. */
  interval: number;
  signal: AbortSignal;
}

const CONDITIONS = ["problem", "waiting", "ok"] as const;
const COLOURS = { problem: "red", waiting: "yellow", ok: "reset" } as const;
const CLEAR_SCREEN = "\u001b[H\u001b[2J";

interface Row extends Omit<Capacity, "generation" | "stopped">, Partial<Price> {
  name: string;
  kind: string;
  id: string;
  /** A job's region. */
  zone?: string;
  state: string;
  condition: (typeof CONDITIONS)[number];
  standing?: Standing;
  slices?: Omit<Machines, "hosts">[];
  createTime?: string;
  reason?: string;
  /** For a pool's member. */
  pool?: string;
  role?: NonNullable<Observation["member"]>["role"];
  upToDate?: boolean;
}

interface Total extends Partial<Price> {
  zone?: string;
  tier?: string;
  running: number;
  declared: number;
}

function conditionOf(observation: Observation): Row["condition"] {
  const { health } = observation;
  if (!health || isLost(observation) || health.unwell) return "problem";
  return health.phase === "running" || health.phase === "idle" ? "ok" : "waiting";
}

/** What its running chips cost. Its provider's settings say where to ask. */
async function costOf(observation: Observation): Promise<Partial<Price> & { failure?: string }> {
  const { running: chips, generation, tier } = capacityOf(observation);
  if (!chips) return {};
  const prices = await pricesOf(observation.account.run);
  const price = prices.of({ chips, generation, tier, zone: String(observation.outputs.zone) });
  return { ...sumOf(price ? [price] : []), failure: prices.isSkipped ? undefined : prices.failure };
}

function rowOf(observation: Observation, { usdPerHour, listPriceOf }: Partial<Price> = {}): Row {
  const { generation, stopped, ...capacity } = capacityOf(observation);
  const { name, kind, id, outputs, state, condition, health } = observation;
  const slices = machinesOf(observation);
  const { zone, region, createTime, createdAt } = outputs as Record<string, string | undefined>;
  return {
    name,
    kind: kind.type,
    id,
    zone: zone ?? region,
    ...capacity,
    usdPerHour,
    listPriceOf,
    state,
    condition: conditionOf(observation),
    standing:
      condition === "gone" ? "LOST" : health && outputs.standing ? standingOf(health) : undefined,
    slices: slices.length > 1 ? slices.map(({ hosts, ...slice }) => slice) : undefined,
    createTime: condition === "gone" ? undefined : (createTime ?? createdAt),
    reason: reasonOf(observation),
    ...observation.member,
  };
}

const costIn = (rows: Row[]): Partial<Price> =>
  sumOf(
    rows.flatMap(({ usdPerHour, listPriceOf }) => (usdPerHour ? { usdPerHour, listPriceOf } : [])),
  );

function totalsOf(rows: Row[]): Total[] {
  const totals = new Map<string, Total>();
  for (const { zone, tier, chips, running = 0, role = "holder" } of rows) {
    if (!chips) continue;
    const total = totals.get(`${zone} ${tier}`) ?? { zone, tier, running: 0, declared: 0 };
    if (role === "holder") total.declared += chips;
    total.running += running;
    totals.set(`${zone} ${tier}`, total);
  }
  return [...totals]
    .sort(([a], [b]) => byText(a, b))
    .map(([key, total]) => ({
      ...total,
      ...costIn(rows.filter(({ zone, tier }) => key === `${zone} ${tier}`)),
    }));
}

function costLine(rows: Row[]): string {
  const unpriced = rows.reduce((sum, one) => sum + (one.usdPerHour ? 0 : (one.running ?? 0)), 0);
  const cost = money(costIn(rows));
  const rest = unpriced > 0 ? ` No price is known for ${unpriced} running chips.` : "";
  return cost ? `What runs costs ${cost} an hour.${rest}` : "";
}

function ageOf(createTime = ""): string | undefined {
  const age = Math.max(0, Date.now() - Date.parse(createTime));
  return Number.isNaN(age) ? undefined : formatSpan(age);
}

function render(rows: Row[], totals: Total[], priced: boolean, colour?: boolean): string {
  const lines = renderTable(
    ["NAME", "ZONE", "TYPE", "TIER", "STATE", "AGE", "REASON"],
    rows.map(({ name, zone, type, tier, state, createTime, reason }) => [
      ...[name, zone, type, tier, state.replace("JOB_STATE_", "")],
      ...[ageOf(createTime), reason],
    ]),
  ).split("\n");
  const painted = lines.map((line, at) => {
    const row = rows[at - 1];
    return colour ? styleText(row ? COLOURS[row.condition] : "bold", line) : line;
  });
  if (totals.length === 0) return painted.join("\n");
  const chips = renderTable(
    ["ZONE", "TIER", "CHIPS RUNNING", "CHIPS DECLARED", ...(priced ? ["COST AN HOUR"] : [])],
    totals.map((one) => [one.zone, one.tier, one.running, one.declared, money(one)]),
  );
  return [painted.join("\n"), chips, priced && costLine(rows)].filter(Boolean).join("\n\n");
}

async function show(stack: Stack, options: StatusOptions, terminal: Terminal): Promise<number> {
  const observations = await survey(
    await trackAll(readState(await stack.resources()), stack.pending()),
  );
  const rank = ({ condition }: Row): number => CONDITIONS.indexOf(condition);
  const priced = options.cost !== false;
  const costs = priced ? await Promise.all(observations.map(costOf)) : [];
  const rows = observations
    .map((one, at) => rowOf(one, costs[at]))
    .sort((a, b) => rank(a) - rank(b) || byText(a.name, b.name));
  const report = { resources: rows, totals: totalsOf(rows) };
  if (options.json) {
    terminal.out(options.watch ? printableLines(JSON.stringify(report)) : renderJson(report));
  } else if (rows.length === 0) {
    terminal.err("The stack has no accelerators or jobs. `pulumi up` creates what is declared.");
  } else {
    const table = render(rows, report.totals, priced, terminal.colour);
    const start = terminal.interactive ? CLEAR_SCREEN : "\n";
    terminal.out(options.watch ? `${start}${new Date().toISOString()}\n${table}` : table);
    const failure = costs.find((one) => one.failure)?.failure;
    for (const note of priceNotes(costs, failure)) terminal.err(printable(note));
  }
  const uncounted = rows
    .filter(({ standing, chips }) => standing && !chips)
    .map(({ name }) => name);
  if (uncounted.length > 0)
    terminal.err(
      printable(
        `The totals leave out ${uncounted.join(", ")}: this release cannot count that type's chips.`,
      ),
    );
  return exitCode({ incomplete: observations.some(({ error }) => error) });
}

export async function status(
  stack: Stack,
  options: StatusOptions,
  terminal: Terminal,
): Promise<number> {
  const { watch, interval, signal } = options;
  const code = await show(stack, options, terminal);
  if (!watch) return code;
  while (await delay(interval, true, { signal }).catch(() => false)) {
    await show(stack, options, terminal).catch((error: unknown) => {
      if (!signal.aborted) terminal.err(`error: ${messageOf(error)}`);
    });
  }
  return EXIT.ok;
}
