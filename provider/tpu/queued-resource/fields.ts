/** What a queued resource can be declared with, and the rules between those fields. */
import { isDeepStrictEqual } from "node:util";
import { sameReference } from "../../google/standard/names";
import { HOUR } from "../../run/run";
import type { Step } from "../../run/step";
import { type ArgsOf, type Draft, object, type SpecOf, type Values } from "../../schema/fields";
import { doubtWhen, type Problem, when } from "../../schema/parse";
import { duration, durationMs, flag, integer, oneOf, text, timestamp } from "../../schema/scalars";
import { describeShape, hardwareOf } from "../hardware";
import { allowReplaceField, locationFields, nameField, zonesField } from "../location";
import { nodeFields } from "../node/fields";

const MOST_SLICES = 256;
const WITHOUT_FLEX_START = ["v2", "v3", "v4"];
const LONGEST_FLEX_START = 7 * 24 * HOUR;

/** These say no more than `spot` does. */
const ORDINARY_MODELS: unknown[] = [undefined, "STANDARD", "SPOT"];

const isSpot = ({ spot, provisioningModel }: Values): boolean =>
  spot === true || provisioningModel === "SPOT";

export const requestFields = object({
  ...locationFields,
  /** Zones to try in order when one refuses for capacity or quota. The request stays while its zone is listed. */
  zones: zonesField,
  /** `false` refuses to replace it unless it is dead. By default, the provider's; without either, preview warns. */
  allowReplace: allowReplaceField,
  /** Each slice, with the fields of a `Vm`. What can change in place is changed on the running nodes. */
  node: object({
    ...nodeFields,
    /** Rarely needed here: the request's own `spot` and `reservationName` choose the tier. */
    schedulingConfig: nodeFields.schedulingConfig.keptIfOmitted(),
  }).required(),
  /** More than one makes a multislice. */
  sliceCount: integer(1, MOST_SLICES).absentMeans(1).alwaysCompared(),
  /** The name of a single slice's node. By default, the request's name. */
  nodeId: nameField.keptIfOmitted(),
  /** A multislice's nodes are called this, then `-0`, `-1` and so on. By default, the request's name. */
  nodeIdPrefix: nameField.keptIfOmitted(),
  /** What a multislice is placed for. Uses API v2alpha1. */
  workloadType: oneOf("THROUGHPUT_OPTIMIZED", "AVAILABILITY_OPTIMIZED"),
  /** Asks for spot capacity, and never for anything else in its place. */
  spot: flag()
    .alwaysCompared()
    .sameIf(
      (declared, actual, outputs, spec) =>
        isSpot({ ...spec, spot: declared }) === isSpot({ ...outputs, spot: actual }),
    ),
  /** Asks for capacity that is not preempted. `{}` is enough. */
  guaranteed: object({
    /** The least time that the capacity must be granted for. */
    minDuration: duration(),
  }).sameIf(
    (declared, actual) =>
      !declared === !actual &&
      durationMs(declared?.minDuration ?? "") === durationMs(actual?.minDuration ?? ""),
  ),
  /** A reservation's short or full name, or `-` for any. */
  reservationName: text().sameIf(sameReference),
  /** When the request may be granted. Once it has been, a change here replaces nothing. */
  queueingPolicy: object({
    /** Fails the request if it is not granted within this time. */
    validUntilDuration: duration(),
    /** Fails the request if it is not granted by this time. */
    validUntilTime: timestamp(),
    /** Holds the request back for this long. */
    validAfterDuration: duration(),
    /** Holds the request back until this time. */
    validAfterTime: timestamp(),
    /** Both bounds at once. */
    validInterval: object({
      /** The earliest time to grant it. */
      startTime: timestamp(),
      /** The latest time to grant it. */
      endTime: timestamp(),
    }),
  }).sameIf(
    (declared = {}, recorded = {}, { state }) =>
      state === "ACTIVE" || state === "PROVISIONING" || isDeepStrictEqual(declared, recorded),
  ),
  /** `FLEX_START` asks for up to seven days whenever there is room. Uses API v2alpha1. */
  provisioningModel: oneOf("STANDARD", "SPOT", "RESERVATION_BOUND", "FLEX_START").sameIf(
    (declared, actual, outputs, spec) =>
      declared === actual ||
      ([declared, actual].every((model) => ORDINARY_MODELS.includes(model)) &&
        isSpot({ ...spec, provisioningModel: declared }) ===
          isSpot({ ...outputs, provisioningModel: actual })),
  ),
  /** When the service ends the request by itself. Uses API v2alpha1. */
  runDuration: object({
    /** How long the nodes run. */
    maxRunDuration: duration(),
    /** When the nodes are taken away. */
    terminationTime: timestamp(),
  }),
  /** Whether `up` returns once the request is queued, or waits for its nodes. */
  waitUntil: oneOf("SUBMITTED", "ACTIVE").default("ACTIVE").updatable(),
});

export type RequestSpec = SpecOf<typeof requestFields>;
export type QueuedResourceArgs = ArgsOf<typeof requestFields>;

type Request = Draft<RequestSpec>;

export function usesAlpha({ provisioningModel, runDuration, workloadType }: Request): boolean {
  return Boolean(provisioningModel ?? runDuration ?? workloadType);
}

function tierProblems({
  spot,
  guaranteed,
  reservationName,
  provisioningModel,
  node,
}: Request): Problem[] {
  const scheduling = node?.schedulingConfig;
  const asked = [
    { field: "spot", tier: spot && "cheap" },
    { field: "node.schedulingConfig.spot", tier: scheduling?.spot && "cheap" },
    { field: "node.schedulingConfig.preemptible", tier: scheduling?.preemptible && "cheap" },
    { field: "guaranteed", tier: guaranteed && "firm" },
    { field: "reservationName", tier: reservationName && "firm" },
    { field: "node.schedulingConfig.reserved", tier: scheduling?.reserved && "firm" },
    {
      field: "provisioningModel",
      tier:
        provisioningModel &&
        { SPOT: "cheap", FLEX_START: "flex", STANDARD: "firm", RESERVATION_BOUND: "firm" }[
          provisioningModel
        ],
    },
  ].filter(({ tier }) => tier);
  const [first] = asked;
  const contrary = asked.find(({ tier }) => tier !== first?.tier);
  if (contrary)
    return when(
      true,
      contrary.field,
      `cannot be combined with ${first?.field}: they ask for different tiers. Keep one.`,
    );
  return when(
    scheduling?.spot && !spot && provisioningModel !== "SPOT",
    "node.schedulingConfig.spot",
    "does not choose a request's tier, so this one could be granted on demand. Set spot: true beside node.",
    "spot",
    "provisioningModel",
  );
}

function sliceProblems({
  sliceCount = 1,
  node = {},
  nodeId,
  nodeIdPrefix,
  workloadType,
}: Request): Problem[] {
  const several = sliceCount > 1;
  const needsSeveral = "applies to a multislice only. Remove it, or set sliceCount above 1.";
  return [
    ...when(
      several && hardwareOf(node)?.multislice === false,
      "sliceCount",
      `must be 1 for ${describeShape(node)}: multislice needs v4 or later.`,
    ),
    ...when(
      several && nodeId,
      "nodeId",
      "names a single slice. For a multislice, use nodeIdPrefix.",
    ),
    ...when(!several && nodeIdPrefix, "nodeIdPrefix", needsSeveral, "sliceCount"),
    ...when(!several && workloadType, "workloadType", needsSeveral, "sliceCount"),
  ];
}

function timeProblems(
  { queueingPolicy: policy = {}, runDuration: run, provisioningModel, adopt, node = {} }: Request,
  step: Step,
): Problem[] {
  const starts = [policy.validAfterDuration, policy.validAfterTime, policy.validInterval].filter(
    Boolean,
  );
  const ends = [policy.validUntilDuration, policy.validUntilTime, policy.validInterval].filter(
    Boolean,
  );
  const { start, end } = windowOf(policy, Date.now());
  const isNew = !adopt && step.recorded.node === undefined;
  return [
    ...when(
      starts.length > 1 || ends.length > 1,
      "queueingPolicy",
      "gives one of its bounds twice. Keep one start and one end, or validInterval alone.",
    ),
    ...when(
      isNew && end !== undefined && end <= (start ?? 0),
      "queueingPolicy",
      "ends before it starts. Move one of its bounds.",
    ),
    ...when(
      isNew && end !== undefined && end < Date.now(),
      "queueingPolicy",
      "ends in the past, so a new request would fail at once. Move its end, or use validUntilDuration.",
    ),
    ...when(
      isNew && Date.parse(run?.terminationTime ?? "") < Date.now(),
      "runDuration.terminationTime",
      "has passed, so a new request would end at once. Move it, or remove the resource.",
    ),
    ...doubtWhen(
      isNew &&
        provisioningModel === "FLEX_START" &&
        WITHOUT_FLEX_START.includes(hardwareOf(node)?.family ?? ""),
      "provisioningModel",
      `FLEX_START is not known to be offered for ${describeShape(node)}. It needs v5e, v5p or v6e.`,
    ),
    ...when(
      run?.maxRunDuration && run.terminationTime,
      "runDuration",
      "takes maxRunDuration or terminationTime. Keep one.",
    ),
    ...when(
      provisioningModel === "FLEX_START" &&
        (durationMs(run?.maxRunDuration ?? "") ?? 0) > LONGEST_FLEX_START,
      "runDuration.maxRunDuration",
      "is longer than the seven days that flex-start allows. Shorten it.",
    ),
  ];
}

/** The times between which a request sent at `now` may be granted. */
export function windowOf(
  policy: NonNullable<Request["queueingPolicy"]>,
  now: number,
): { start?: number; end?: number } {
  const at = (time?: string, after?: string): number | undefined =>
    time ? Date.parse(time) : after ? now + (durationMs(after) ?? 0) : undefined;
  return {
    start: at(policy.validAfterTime ?? policy.validInterval?.startTime, policy.validAfterDuration),
    end: at(policy.validUntilTime ?? policy.validInterval?.endTime, policy.validUntilDuration),
  };
}

export function requestProblems(draft: Request, step: Step): Problem[] {
  return [...tierProblems(draft), ...sliceProblems(draft), ...timeProblems(draft, step)];
}
