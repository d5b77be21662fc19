/** The reads that resources and look-ups share. */
import { CloudError, unlessGone } from "../run/errors";
import { type Optional, valuesOf } from "../schema/fields";
import { segment } from "../run/http";
import type { Run } from "../run/run";
import { text, textSchema } from "../schema/scalars";
import type { Step } from "../run/step";
import { cyborgOf } from "../openstack/cyborg-client";
import {
  type AcceleratorRequestInfo,
  type DeployableInfo,
  type DeviceInfo,
  type DeviceProfileInfo,
  fromWire,
  toDeployable,
  toDevice,
  type Wire,
} from "./records";

type Query = Record<string, string | undefined>;

export function withDashes(hex: string): string {
  return hex.replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

/** A UUID, put in the form in which Cyborg stores and compares it. */
export function uuid(): Optional<string> {
  return text(
    textSchema
      .regex(/^[\da-f]{8}(-?[\da-f]{4}){4}[\da-f]{8}$/i, {
        error: ({ input }) => `must be a UUID, not "${input}".`,
      })
      .transform((given) => withDashes(given.toLowerCase().replaceAll("-", ""))),
  );
}

export function endpoint(_: unknown, step: Step): Promise<string> {
  return cyborgOf(step.run).endpoint();
}

/** `find` for what bears no name or mark. It still signs in, so that bad credentials fail the preview. */
export async function findNothing(_: unknown, step: Step): Promise<never[]> {
  await cyborgOf(step.run).minorVersion();
  return [];
}

/** A whole collection; Cyborg has no paging. A reply without the list must not pass for an empty one. */
export async function list(run: Run, path: string, key: string, query?: Query): Promise<Wire[]> {
  const items = valuesOf(await cyborgOf(run).get(path, query))[key];
  if (Array.isArray(items)) return items;
  throw new CloudError("transient", `Cyborg's reply to GET ${path} has no "${key}".`);
}

export async function listProfiles(run: Run): Promise<DeviceProfileInfo[]> {
  return (await list(run, "/device_profiles", "device_profiles")).map(fromWire<DeviceProfileInfo>);
}

/** Cyborg's database compares names without regard to case, though its `name` filter does not. */
export function sameName(a: string, b: string): boolean {
  return a.toLowerCase() === b.toLowerCase();
}

export async function profileNamed(run: Run, name: string): Promise<DeviceProfileInfo | undefined> {
  return (await listProfiles(run)).find((profile) => sameName(profile.name, name));
}

export async function listRequests(run: Run, query?: Query): Promise<AcceleratorRequestInfo[]> {
  const requests = await list(run, "/accelerator_requests", "arqs", query);
  return requests.map(fromWire<AcceleratorRequestInfo>);
}

export async function requestsOf(run: Run, profile: string): Promise<AcceleratorRequestInfo[]> {
  const all = await listRequests(run);
  return all.filter(({ deviceProfileName }) => sameName(deviceProfileName, profile));
}

export async function listDevices(run: Run, query?: Query): Promise<DeviceInfo[]> {
  return (await list(run, "/devices", "devices", query)).map(toDevice);
}

export async function listDeployables(run: Run): Promise<DeployableInfo[]> {
  return (await list(run, "/deployables", "deployables")).map(toDeployable);
}

export function getOne(run: Run, collection: string, id: string): Promise<Wire | undefined> {
  return unlessGone(cyborgOf(run).get<Wire>(`/${collection}/${segment(id)}`));
}

/** For checks in preview, which are skipped where the caller may not look or Cyborg is away. */
export function ifReadable<T>(reading: Promise<T>): Promise<T | undefined> {
  return reading.catch((error: unknown) => {
    if (error instanceof CloudError) return undefined;
    throw error;
  });
}

/** The deployables as they were when this run first asked, if the caller may list them. */
export function knownDeployables(run: Run): Promise<DeployableInfo[] | undefined> {
  return run.once("cyborg deployables", () => ifReadable(listDeployables(run)));
}
