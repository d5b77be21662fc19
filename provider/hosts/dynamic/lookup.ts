import * as pulumi from "@pulumi/pulumi";
import { lookUp, type LookupDefinition } from "../../lifecycle/lookup";
import { CloudError, messageOf } from "../../run/errors";
import { Run } from "../../run/run";
import type { Settings } from "../../run/settings";
import type { ArgsOf, Field, Values } from "../../schema/fields";
import { chosenProvider, configuredSettings, oncePerStack } from "./provider";
import { knownValue } from "./sdk-internals";

type OptionalIfEmpty<Args> = object extends Args
  ? [args?: Args, opts?: pulumi.InvokeOptions]
  : [args: Args, opts?: pulumi.InvokeOptions];

export type Lookup<F extends Field, Result> = (
  ...parameters: OptionalIfEmpty<pulumi.Unwrap<ArgsOf<F>>>
) => Promise<Result>;

export type OutputLookup<F extends Field, Result> = (
  ...parameters: OptionalIfEmpty<ArgsOf<F>>
) => pulumi.Output<Result>;

/** Makes `getThing` and `getThingOutput`. They run in the program, with its provider's settings. */
export function lookup<F extends Field, Result>(
  definition: LookupDefinition<F, Result>,
): [Lookup<F, Result>, OutputLookup<F, Result>] {
  const { name } = definition;
  async function perform(args: Values, settings: Settings | undefined): Promise<Result> {
    const run = oncePerStack(`run ${JSON.stringify(settings)}`, () => new Run(settings ?? {}));
    try {
      if (!settings)
        throw new CloudError(
          "invalid",
          `its provider's settings are not known yet. Use ${name}Output.`,
        );
      return await lookUp(definition, args, run);
    } catch (error) {
      throw new pulumi.RunError(run.secrets.hide(`${name} failed: ${messageOf(error)}`));
    }
  }
  const settingsOf = (opts: pulumi.InvokeOptions): pulumi.Input<Settings> => {
    const settings = chosenProvider(opts)?.settings;
    return settings ? pulumi.unsecret(settings) : configuredSettings();
  };
  const get = async (args: Values = {}, opts: pulumi.InvokeOptions = {}): Promise<Result> =>
    perform(args, await knownValue(settingsOf(opts)));
  const getOutput = (args: Values = {}, opts: pulumi.InvokeOptions = {}): pulumi.Output<Result> =>
    pulumi.all([args, settingsOf(opts)]).apply(([known, settings]) => perform(known, settings));
  return [get, getOutput] as unknown as [Lookup<F, Result>, OutputLookup<F, Result>];
}
