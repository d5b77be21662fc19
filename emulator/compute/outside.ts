/** What the controls do to instances and groups, each given by its path. */
import type { Cloud } from "../google/cloud";
import { invalid } from "../google/errors";
import { type JsonObject, merge } from "../json";
import { endOperation } from "./effects";
import { afterLoss, endGroupRun, endVmRun, expireWait, ownerOf, startVm } from "./events";
import { endSliceWait, failSlice, moveGroup, pathOfGroup, rank, vmsOf } from "./groups";
import { insertOf, isBeingDeleted, recordPreemption } from "./operations";
import type { GroupRecord, InstanceRecord } from "./records";
import { dropVm, endTimeOf, limitRun, moveVm, pathOfVm, terminateVm, vmAt } from "./vms";
import { assignAddresses } from "./workers";

/** Ends the insert of a group, or of a VM that has a host, so that there is something to act on. */
function hurry(cloud: Cloud, path: string): void {
  const { groups, instances, work } = cloud.state.compute;
  const operation = insertOf(cloud, path);
  if (!operation) return;
  if (work[operation]?.failure) throw invalid(`${path} is failing to be created.`);
  if (groups[path]) endOperation(cloud, operation);
  else if (instances[path]?.placed) startVm(cloud, path);
}

/** What shares the fate of this object: a whole slice, every VM of a group, or one VM. */
function reach(cloud: Cloud, path: string): { slice?: GroupRecord; vms: InstanceRecord[] } {
  hurry(cloud, path);
  const named = cloud.state.compute.groups[path];
  const group = named ?? ownerOf(cloud, vmAt(cloud, path));
  if (group?.slice) return { slice: group, vms: vmsOf(cloud, group) };
  return { vms: named ? vmsOf(cloud, named) : [vmAt(cloud, path)] };
}

function checkHasHost(cloud: Cloud, path: string): void {
  if (insertOf(cloud, path)) throw invalid(`${path} is still waiting for a host.`);
}

export function preempt(cloud: Cloud, path: string): void {
  const { vms } = reach(cloud, path);
  checkHasHost(cloud, path);
  for (const vm of vms) {
    recordPreemption(cloud, vm.instance);
    const deletes = !vm.group && vm.instance.scheduling?.instanceTerminationAction === "DELETE";
    if (deletes) dropVm(cloud, pathOfVm(vm));
    else terminateVm(cloud, vm);
    afterLoss(cloud, vm, "INSTANCE_PREEMPTED", "was preempted");
  }
}

export function shutDown(cloud: Cloud, path: string): void {
  hurry(cloud, path);
  checkHasHost(cloud, path);
  const vm = vmAt(cloud, path);
  terminateVm(cloud, vm);
  afterLoss(cloud, vm, "INSTANCE_TERMINATED", "was shut down");
}

export function fail(cloud: Cloud, path: string): void {
  const { slice } = reach(cloud, path);
  if (!slice) throw invalid(`${path} is not a slice of several hosts, nor part of one.`);
  failSlice(cloud, slice, { code: "INTERNAL_ERROR", message: "A host of the slice has a fault." });
}

function comeBackChanged(cloud: Cloud, vms: InstanceRecord[], slice?: GroupRecord): void {
  for (const vm of vms) {
    assignAddresses(cloud, vm.instance, true);
    const limitMs = Number(vm.instance.scheduling?.maxRunDuration?.seconds ?? 0) * 1000;
    const began = Date.parse(endTimeOf(vm) ?? "") - limitMs;
    // A second later at least, so that the change shows however fast the repair was.
    if (limitMs) limitRun(cloud, vm, Math.max(cloud.now, began + 1000));
  }
  const byRank = vms.toSorted((a, b) => (a.rank ?? 0) - (b.rank ?? 0));
  if (slice) rank(cloud, slice, byRank, 1);
}

export function setRepairing(cloud: Cloud, path: string, repairing: boolean): void {
  const { slice, vms } = reach(cloud, path);
  if (slice && !["ACTIVE", "REACTIVATING"].includes(slice.state))
    throw invalid(`${pathOfGroup(slice)} is ${slice.state}. Only an ACTIVE slice is repaired.`);
  const [from, to] = repairing ? ["RUNNING", "REPAIRING"] : ["REPAIRING", "RUNNING"];
  const affected = vms.filter(({ instance }) => instance.status === from);
  for (const { instance } of affected) instance.status = to;
  if (slice) moveGroup(cloud, slice, repairing ? "REACTIVATING" : "ACTIVE");
  if (!repairing && cloud.settings.readings.afterRepair === "changed")
    comeBackChanged(cloud, affected, slice);
}

export function endRun(cloud: Cloud, given: string): void {
  const { slice } = reach(cloud, given);
  const path = slice ? pathOfGroup(slice) : given;
  const { state, settings } = cloud;
  if (isBeingDeleted(cloud, path)) return;
  if (!state.compute.groups[path])
    return insertOf(cloud, path) ? expireWait(cloud, path) : endVmRun(cloud, path);
  const givesUp = state.waitingLine.includes(path) && settings.readings.sliceWait === "fails";
  (givesUp ? endSliceWait : endGroupRun)(cloud, path);
}

export function editVm(cloud: Cloud, path: string, fields: JsonObject): void {
  const vm = vmAt(cloud, path);
  if (typeof fields.status === "string") {
    // An insert under way keeps its steps, so that its operation still ends.
    if (!insertOf(cloud, path)) moveVm(cloud, vm, fields.status);
    vm.pinned = true;
  }
  merge(vm.instance, fields);
}
