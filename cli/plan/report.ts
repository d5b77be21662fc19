/** A plan in chips and money: as data, as a table and as Markdown. */
import type { Effects, Lot, Prices } from "../../provider/inspect";
import { type Amount, amountOf, money, priceNotes, rounded } from "../output/money";
import { renderTable } from "../output/table";
import { byText, printable } from "../output/text";
import type { Change } from "./changes";

interface Amounts {
  asked?: Amount;
  changed?: Amount;
  /** What runs, or has been granted. */
  givenUp?: Amount;
  /** Places in the queue. */
  withdrawn?: Amount;
  /** Stopped TPUs that are deleted. */
  discarded?: Amount;
}

export interface Report {
  resources: (Omit<Change, keyof Effects> & Amounts & { types: string[] })[];
  totals: Amounts & {
    /** Once all that is asked for runs. Absent if a price is missing. */
    usdPerHourChange?: number;
  };
  /** What could not be read. */
  unread: string[];
  notes: string[];
}

function amountsOf({ asked, changed, givenUp }: Effects, prices: Prices): Amounts {
  const of = (lots: Lot[]): Amount | undefined =>
    lots.length > 0 ? amountOf(lots, prices) : undefined;
  const lost = (holding: Lot["holding"]): Lot[] => givenUp.filter((lot) => lot.holding === holding);
  return {
    asked: of(asked),
    changed: of(changed),
    givenUp: of(lost("running")),
    withdrawn: of(lost("waiting")),
    discarded: of(lost("stopped")),
  };
}

export function reportOn(
  changes: Change[],
  prices: Prices,
  unread: string[],
  notes: string[],
): Report {
  const resources = changes
    .toSorted((a, b) => byText(a.name, b.name))
    .map(({ asked, changed, givenUp, ...line }) => ({
      ...line,
      types: [
        ...new Set(
          [...givenUp, ...changed, ...asked].map(({ type, tier }) =>
            [type, tier].filter(Boolean).join(" "),
          ),
        ),
      ],
      ...amountsOf({ asked, changed, givenUp }, prices),
    }));
  const all = (key: keyof Effects): Lot[] => changes.flatMap((change) => change[key]);
  const totals = amountsOf(
    { asked: all("asked"), changed: all("changed"), givenUp: all("givenUp") },
    prices,
  );
  const moved = [totals.asked, totals.givenUp, totals.withdrawn];
  const [more = 0, less = 0, forgone = 0] = moved.map((amount) => amount?.usdPerHour);
  const isPriced = !moved.some((amount) => amount?.unpriced);
  const shown = Object.values(totals).filter(Boolean) as Amount[];
  return {
    resources,
    totals: { ...totals, usdPerHourChange: isPriced ? rounded(more - less - forgone) : undefined },
    unread,
    notes: [...priceNotes(shown, prices.failure), ...notes],
  };
}

function phrase(amount: Amount | undefined, adjective = "", priced = true): string | undefined {
  if (!amount) return undefined;
  const { chips, count, unpriced } = amount;
  const [number, noun] = chips > 0 ? [chips, "chip"] : [count, "resource"];
  const what = [number, adjective, `${noun}${number === 1 ? "" : "s"}`].filter(Boolean).join(" ");
  const cost = money(amount);
  if (!priced) return what;
  return `${what}, ${cost ? `${unpriced > 0 ? "over " : ""}${cost}/h` : "no price"}`;
}

const cellsOf = ({
  asked,
  changed,
  givenUp,
  withdrawn,
  discarded,
}: Amounts): (string | undefined)[] => [
  phrase(asked),
  phrase(changed),
  [phrase(givenUp, "running"), phrase(withdrawn, "waiting"), phrase(discarded, "stopped", false)]
    .filter(Boolean)
    .join("; "),
];

const HEADER = ["Resource", "Action", "Type", "Asked for", "Changed in place", "Given up", "Note"];

function rowsOf({ resources, totals }: Report): (string | undefined)[][] {
  return [
    ...resources.map((one) => [
      one.name,
      one.action,
      one.types.join(" to ") || one.kind,
      ...cellsOf(one),
      one.note,
    ]),
    ["Total", "", "", ...cellsOf(totals), ""],
  ];
}

function verdictOf({ resources, totals, unread }: Report): string {
  if (resources.length === 0)
    return unread.length > 0 ? "No changes could be seen." : "No changes.";
  const { asked, givenUp, withdrawn, usdPerHourChange: change } = totals;
  const { listPriceOf } = [asked, givenUp, withdrawn].find((one) => one?.listPriceOf) ?? {};
  const by = change && money({ usdPerHour: Math.abs(change), listPriceOf });
  const cost =
    change === undefined
      ? "A price is missing, so the change in cost is not known."
      : by
        ? `Once all runs, the stack costs ${by} an hour ${change > 0 ? "more" : "less"}.`
        : "The cost an hour stays the same.";
  return `${givenUp ? `This gives up ${phrase(givenUp, "running", false)}.` : "Nothing that runs is given up."} ${cost}`;
}

const remarksOf = ({ unread, notes }: Report): string[] => [
  ...unread.map((gap) => `Incomplete: ${gap}`),
  ...notes,
];

export function renderText(report: Report): string {
  const header = HEADER.map((word) => word.toUpperCase());
  const table = report.resources.length > 0 ? `${renderTable(header, rowsOf(report))}\n\n` : "";
  return table + [verdictOf(report), ...remarksOf(report).map(printable)].join("\n");
}

/** Names and the cloud's words must not become links, mentions, formulas or markup. */
const escaped = (text = ""): string =>
  printable(text)
    .replace(/[\\`*_[\]<>|~&$!#]/g, "\\$&")
    .replaceAll("@", "@&#8203;");

export function renderMarkdown(report: Report): string {
  const rows = [HEADER, HEADER.map(() => "---"), ...rowsOf(report)];
  const table = rows.map((row) => `| ${row.map((cell) => escaped(cell)).join(" | ")} |`).join("\n");
  return [
    `**${escaped(verdictOf(report))}**`,
    ...(report.resources.length > 0 ? [table] : []),
    ...remarksOf(report).map((remark) => escaped(remark)),
  ].join("\n\n");
}
