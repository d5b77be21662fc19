/**
 * A run killed during a create leaves an object that state does not hold, and `destroy` would report
 * success over it. Resources depend on a guard, so it is deleted last, and it refuses while one remains.
 */
import { Claims } from "../lifecycle/claims";
import { CloudError } from "../run/errors";
import { object, type Values } from "../schema/fields";
import { defineKind, type Kind } from "../lifecycle/kind";
import { stackMark } from "../lifecycle/ownership";
import { MINUTE, type Run } from "../run/run";
import { removalCommand, shellWord } from "./gcloud";
import { defaultPlace, type Place, projectField, regionField } from "./location";

export interface GuardedPlace {
  project?: string;
  region?: string;
}

interface Guarding {
  type: string;
  regional: boolean;
  endpoint(run: Run, place: GuardedPlace): string;
  /** The ids of the objects in a place that bear a stack's mark and still cost something. */
  leftovers(run: Run, place: Required<GuardedPlace>, mark: string): Promise<string[]>;
}

export function guardKind({ type, regional, endpoint, leftovers }: Guarding): Kind {
  const parts: Place[] = regional ? ["project", "region"] : ["project"];
  const all = { project: projectField.updatable(), region: regionField.updatable() };
  const placesOf = ({ places = [] }: Values): GuardedPlace[] => places as GuardedPlace[];
  /** A place stays guarded after the settings have moved on from it. */
  const including = (places: GuardedPlace[], place: GuardedPlace): GuardedPlace[] => {
    const complete = place.project && (place.region || !regional);
    const known = places.some(
      ({ project, region }) => project === place.project && region === place.region,
    );
    return complete && !known ? [...places, place] : places;
  };

  return defineKind<GuardedPlace, GuardedPlace[]>({
    type,
    noun: "leak guard",
    fields: object(regional ? all : { project: all.project }),
    outputs: ["places"],
    timeouts: { create: MINUTE, update: MINUTE, delete: 5 * MINUTE },
    async defaults(draft, previous, { run }) {
      const place = { ...draft };
      for (const part of parts as (keyof GuardedPlace)[])
        place[part] ??= await defaultPlace(run, part, previous[part]);
      return place;
    },
    endpoint: (place, { run }) => endpoint(run, place),
    get: async (_id, step) => placesOf(step.recorded),
    identify: (_places, context) => ({ id: context.owner }),
    observe: (places) => ({ places }),
    create: async (place) => including([], place),
    update: async (places, place) => including(places, place),
    async remove(places, { run, context }) {
      const mark = stackMark(context) ?? "";
      const escape = `To drop the guard and leave everything as it is, run: pulumi state delete ${shellWord(context.urn)}`;
      const found = await Promise.all(
        places.map((place) => leftovers(run, { project: "", region: "", ...place }, mark)),
      ).catch((error: unknown) => {
        throw error instanceof CloudError ? error.adding(escape) : error;
      });
      const unclaimed = found.flat().filter((id) => !Claims.of(run).holderOf(id));
      // A resource that has moved to another Provider is served by another process.
      const holdings = (unclaimed.length > 0 && (await run.holdings(context))) || [];
      const leaked = unclaimed.filter((id) => !holdings.some((held) => held.id === id));
      if (leaked.length === 0) return;
      throw new CloudError(
        "failed",
        [
          "these still bear this stack's mark but are not in its state, most likely because a run was killed:",
          ...leaked.map((id) => `  ${id}\n    ${removalCommand(id)}`),
          "Run `pulumi up` to take them back, or delete them with the commands above; then try again.",
          escape,
        ].join("\n"),
      );
    },
  });
}
