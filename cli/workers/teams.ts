/** A team is the workers that run one program together: a resource's, or a pool member's. */
import { inspectionOf, isPool, machinesOf, type Observation } from "../../provider/inspect";
import { isAddress, notesOn, type Worker, workersOf } from "./workers";

/** JAX's own port for its coordinator. */
const COORDINATOR_PORT = 8476;
const MULTISLICE_PORT = 8081;
/** Each takes a process and three pipes here. */
const MOST_WORKERS = 1024;

export interface Choice {
  /** Internal addresses, even where there are external ones. */
  internal?: boolean;
  proxyJump?: string;
  /** Ranks. */
  worker?: number[];
}

export interface Teammate extends Worker {
  rank: number;
  /** What a command on it is told. */
  variables: Record<string, string>;
}

export interface Team {
  observation: Observation;
  /** The chosen ones. */
  workers: Teammate[];
  /** Whether every worker of it is up. Otherwise ranks are not known. */
  isWhole: boolean;
  notes: string[];
}

function variablesOf(
  { resource, slice }: Worker,
  rank: number,
  all: Worker[],
  slices: number,
): Record<string, string> {
  const first = all[0]?.internalIp;
  return {
    ACCELERATORS_NAME: resource,
    ACCELERATORS_RANK: `${rank}`,
    ACCELERATORS_WORKER_COUNT: `${all.length}`,
    ACCELERATORS_COORDINATOR: `${first}:${COORDINATOR_PORT}`,
    ...(slices > 1 && {
      MEGASCALE_COORDINATOR_ADDRESS: `${first}:${MULTISLICE_PORT}`,
      MEGASCALE_PORT: `${MULTISLICE_PORT}`,
      MEGASCALE_NUM_SLICES: `${slices}`,
      MEGASCALE_SLICE_ID: `${slice}`,
    }),
  };
}

function teamOf(observation: Observation, choice: Choice, taken: Set<string>): Team {
  const { name, kind, condition } = observation;
  if (!isPool(observation) && !inspectionOf(kind).machines)
    throw new Error(`${name} is a ${kind.noun}, which has no VM to log in to.`);
  const all = condition === "present" ? workersOf(observation, false, taken) : [];
  const slices = machinesOf(observation);
  const isInside = choice.internal ?? choice.proxyJump !== undefined;
  const workers = all.map((worker, rank) => ({
    ...worker,
    address: (isInside ? undefined : worker.externalIp) ?? worker.internalIp,
    rank,
    variables: variablesOf(worker, rank, all, slices.length),
  }));
  const isWhole =
    workers.every(({ address }) => isAddress(address)) &&
    slices.every((_, at) => all.some(({ slice }) => slice === at)) &&
    all.every(
      ({ worker, slice }, rank) =>
        worker === 0 || (all[rank - 1]?.slice === slice && all[rank - 1]?.worker === worker - 1),
    );
  const absent = choice.worker?.find((rank) => rank >= all.length);
  if (absent !== undefined && all.length > 0)
    throw new Error(
      `--worker ${absent} is beyond ${name}, whose workers are 0 to ${all.length - 1}.`,
    );
  return {
    observation,
    workers: workers.filter(
      ({ rank, address }) => isAddress(address) && (choice.worker?.includes(rank) ?? true),
    ),
    isWhole: isWhole && all.length > 0,
    notes: notesOn(observation, all),
  };
}

export function teamsOf(observations: Observation[], choice: Choice): Team[] {
  const taken = new Set<string>();
  const teams = observations.map((one) => teamOf(one, choice, taken));
  const count = teams.flatMap(({ workers }) => workers).length;
  if (count > MOST_WORKERS)
    throw new Error(
      `that is ${count} workers, and the limit is ${MOST_WORKERS}. Name one slot, or choose with --worker.`,
    );
  return teams;
}
