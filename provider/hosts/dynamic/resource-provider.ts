import type { dynamic } from "@pulumi/pulumi";
import { check } from "../../lifecycle/check";
import { Claims } from "../../lifecycle/claims";
import { diff } from "../../lifecycle/diff";
import { messageOf } from "../../run/errors";
import type { Values } from "../../schema/fields";
import type { Kind } from "../../lifecycle/kind";
import { type StepContext, keyOf, split } from "../../lifecycle/stored-state";
import { PartialFailure } from "../../lifecycle/record";
import { plain } from "../../schema/outputs";
import type { Run } from "../../run/run";
import { create, mustStartOver, read, remove, update } from "../../lifecycle/update";

export type Lifecycle = Required<Omit<dynamic.ResourceProvider<Values, Values>, "configure">>;

/** A failure as the engine takes it. With an `id`, the engine records a partial resource. */
export class StepError extends Error {
  id?: string;
  properties?: Values;
  reasons?: string[];
}

/** The shared lifecycle for one kind, in the form that Pulumi's dynamic provider host calls. */
export function lifecycle(kind: Kind, currentRun: () => Run): Lifecycle {
  async function reporting<T>(
    what: string,
    properties: Values,
    work: (run: Run) => Promise<T>,
  ): Promise<T> {
    let run: Run | undefined;
    try {
      run = currentRun();
      return await work(run);
    } catch (error) {
      const text = `Could not ${what}: ${messageOf(error instanceof PartialFailure ? error.cause : error)}`;
      const failure = new StepError(run?.secrets.hide(text) ?? text);
      if (error instanceof PartialFailure) {
        failure.id = error.id;
        failure.properties = plain({ ...error.outputs, __provider: properties.__provider });
        failure.reasons = [failure.message];
      }
      throw failure;
    }
  }
  const the = (name: unknown): string => `the ${kind.noun}${name ? ` ${String(name)}` : ""}`;

  return {
    check: (olds, news) =>
      reporting(`check ${the("")}`, news, async (run) => {
        const { inputs, problems } = await check(kind, run, olds, news);
        // The engine would print the value of a property that a failure names.
        const failures = problems.map(({ field, reason }) => ({
          property: "",
          reason: run.secrets.hide(`${field} ${reason}`),
        }));
        // Outside a preview, the engine refuses unknown inputs before it reads the failures.
        return { inputs: failures.length > 0 ? news : inputs, failures };
      }),
    diff: (id, olds, news) =>
      reporting(`compare ${the(id)}`, news, async (run) => {
        const { replaces, work, bookkeeping } = diff(kind, olds, news);
        const { urn } = split<StepContext>(news).context;
        Claims.of(run).hold(keyOf(urn), id);
        if (replaces.length === 0 && (await mustStartOver(kind, run, id, olds, news)))
          replaces.push("state");
        // No input has changed, so the engine has no reason of its own to show.
        if (kind.isDead?.(olds)) {
          run.once(`dead ${urn}`, () =>
            run.log("info", `It is ${olds.state}, so \`up\` replaces it.`, urn),
          );
        }
        return {
          changes: replaces.length > 0 || work || bookkeeping,
          replaces,
          deleteBeforeReplace: true,
        };
      }),
    create: (inputs) =>
      reporting(`create ${the(inputs.name)}`, inputs, (run) => create(kind, run, inputs)),
    read: (id, olds = {}) =>
      reporting(`read ${the(id)}`, olds, async (run) => {
        const result = await read(kind, run, id, olds);
        return result ? { id, props: result.outs, inputs: result.inputs } : {};
      }),
    update: (id, olds, news) =>
      reporting(`update ${the(id)}`, news, async (run) => ({
        outs: await update(kind, run, id, olds, news),
      })),
    delete: (id, olds) => reporting(`delete ${the(id)}`, olds, (run) => remove(kind, run, id, olds)),
  };
}
