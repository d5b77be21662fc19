/**
 * The custom job methods. Recorded: names with the project number, and the 400 for a non-numeric id.
 * Inferred: that every create makes a new job, a live job cannot be deleted, and lists may lag.
 */
import { nextId, timeNow } from "../google/cloud";
import { ApiError, invalid, lookUp, typed } from "../google/errors";
import { type Call, type Method, namesIn, page, PAGING } from "../google/methods";
import { withProjectNumber } from "../google/names";
import { NO_CONTENT } from "../google/operations";
import { camelCase, empty, parse } from "../google/proto";
import type { Operation } from "../google/records";
import { schedule } from "../google/timeline";
import { parseFilter } from "./filter";
import { logState } from "./job-log";
import { fieldError, readJob } from "./job-spec";
import { cancelJob, hasEnded, removeJob } from "./jobs";
import type { CustomJob } from "./records";

function create(call: Call): CustomJob {
  const { cloud, location } = call;
  if (!/^[a-z]+-[a-z]+\d+$/.test(location)) throw invalid(`"${location}" is not a region.`);
  const fields = readJob(call.body);
  const name = `${call.name}/${nextId(cloud)}`;
  const createTime = timeNow(cloud);
  const job = {
    name: withProjectNumber(name),
    ...fields,
    state: "JOB_STATE_PENDING",
    createTime,
    updateTime: createTime,
  };
  cloud.state.jobs[name] = { job, failure: call.operationError };
  logState(cloud, name);
  schedule(cloud, "jobStarts", name);
  return job;
}

function read({ cloud, id, name }: Call): CustomJob {
  if (!/^\d+$/.test(id)) throw fieldError("name", "Invalid CustomJob resource name.");
  return lookUp(cloud.state.jobs, name).job;
}

function list(call: Call): object {
  const { state, now } = call.cloud;
  const matches = parseFilter(call.query.filter);
  const names = namesIn(call, state.jobs).filter((name) => {
    const { job } = lookUp(state.jobs, name);
    return Date.parse(job.createTime) <= now - state.listLagMs && matches(job);
  });
  const mask = (call.query.readMask || "*").split(",").map((path) => camelCase(path).split(".")[0]);
  return page(call, "customJobs", names, (name) =>
    Object.fromEntries(
      Object.entries(lookUp(state.jobs, name).job).filter(
        ([field]) => mask.includes("*") || mask.includes(field),
      ),
    ),
  );
}

function cancel(call: Call): object {
  parse(empty, call.body);
  read(call);
  cancelJob(call.cloud, call.name);
  return {};
}

function remove(call: Call): Operation {
  const { cloud, operationError: error } = call;
  const job = read(call);
  if (!hasEnded(job)) {
    const problem = `A job in ${job.state} cannot be deleted. Cancel it, and wait for it to end.`;
    throw new ApiError("FAILED_PRECONDITION", problem);
  }
  if (!error) removeJob(cloud, call.name);
  const name = `${call.parent}/operations/${nextId(cloud)}`;
  const createTime = timeNow(cloud);
  return (cloud.state.operations[name] = {
    name: withProjectNumber(name),
    metadata: typed("cloud.aiplatform.v1.DeleteOperationMetadata", {
      genericMetadata: { createTime, updateTime: createTime },
    }),
    done: true,
    ...(error ? { error } : { response: NO_CONTENT }),
  });
}

const ALL = "/:location/customJobs";
const ONE = "/:location/customJobs/:id";

export const jobMethods: Method[] = [
  { route: `POST ${ALL}`, versions: ["v1"], handle: create },
  { route: `GET ${ALL}`, versions: ["v1"], query: [...PAGING, "filter", "readMask"], handle: list },
  { route: `GET ${ONE}`, versions: ["v1"], handle: read },
  { route: `POST ${ONE}`, verb: "cancel", versions: ["v1"], handle: cancel },
  { route: `DELETE ${ONE}`, versions: ["v1"], handle: remove },
];
