/** Cloud TPU's objects, and reading them: directly, or from the list that a zone's resources share. */
import { GoogleApi } from "../google/api";
import { inProject, locationName, partsOfName } from "../google/standard/names";
import type { Listing } from "../lifecycle/inspection";
import { isClass } from "../run/errors";
import type { Run } from "../run/run";
import { Watcher } from "../run/watcher";

export type Version = "v1" | "v2" | "v2alpha1";
export type Collection = "nodes" | "queuedResources";

export interface Named {
  name: string;
  createTime?: string;
}

export interface Snapshot<T> {
  byName: Map<string, T>;
  unreachable: string[];
}

export function tpuEndpoint(run: Run): string {
  return run.settings.tpuEndpoint ?? "https://tpu.googleapis.com";
}

export function tpuApi(run: Run, version: Version): GoogleApi {
  return run.once(`tpu ${version}`, () => new GoogleApi(run, tpuEndpoint(run), version));
}

/** The nodes or the queued resources of one API version. Names are full resource names. */
export class Store<T extends Named> {
  readonly api: GoogleApi;

  constructor(
    private readonly run: Run,
    private readonly version: Version,
    readonly collection: Collection,
  ) {
    this.api = tpuApi(run, version);
  }

  async get(name: string): Promise<T | undefined> {
    const found = await this.api.get<T>(name);
    return found && inProject(found, partsOfName(name).project);
  }

  /** All of a zone's objects, or with the zone `-`, all of a project's. */
  async list(project: string, zone: string): Promise<Listing<T>> {
    const { items, unreachable } = await this.api.list<T>(
      locationName(project, zone),
      this.collection,
    );
    // A list that changes while it is paged can hold an entry twice.
    const byName = new Map(items.map((item) => [item.name, inProject(item, project)]));
    return { items: [...byName.values()], unreachable };
  }

  watcher(project: string, zone: string): Watcher<Snapshot<T>> {
    const sweep = async (): Promise<Snapshot<T>> => {
      const { items, unreachable } = await this.list(project, zone).catch((error: unknown) => {
        // Someone who may not list can still read by name, and that read gives the better error.
        if (!isClass(error, "denied", "invalid", "gone")) throw error;
        return { items: [], unreachable: [zone] };
      });
      return { byName: new Map(items.map((item) => [item.name, item])), unreachable };
    };
    return this.run.once(
      `${this.version} ${this.collection} ${project} ${zone}`,
      () => new Watcher(this.run, sweep),
    );
  }

  watcherOf(name: string): Watcher<Snapshot<T>> {
    const { project, location } = partsOfName(name);
    return this.watcher(project, location);
  }

  /** From the zone's recent list, if that has it. */
  async getCached(name: string): Promise<T | undefined> {
    return (await this.watcherOf(name).recent()).byName.get(name);
  }

  /** As `getCached`, where a whole list may be trusted: a create that follows is refused if it was wrong. */
  async getListed(name: string): Promise<T | undefined> {
    const { byName, unreachable } = await this.watcherOf(name).recent();
    return byName.get(name) ?? (unreachable.length > 0 ? this.get(name) : undefined);
  }
}
