/** The protocol's calls on resources. The dynamic host's classes send a context; here it is worked out. */
import * as rpc from "@pulumi/pulumi/proto/provider_pb";
import { type Imported, importResource } from "../../inspect/import";
import { KINDS } from "../../kinds";
import { firstHoldings } from "../../lifecycle/claims";
import type { Kind } from "../../lifecycle/kind";
import { isNamedFor, ownerToken } from "../../lifecycle/ownership";
import { join, META } from "../../lifecycle/stored-state";
import { ownType } from "../../lifecycle/tokens";
import {
  type Action,
  type HostContext,
  keyOf,
  logicalNameOf,
  type StepContext,
  typeOf,
} from "../../run/context";
import { messageOf } from "../../run/errors";
import { type Holding, type Run, SECOND } from "../../run/run";
import { type Values, valuesOf } from "../../schema/fields";
import { parsePropertyPath } from "../../schema/ignore";
import type { Checkpoint } from "../checkpoint";
import { IGNORED, type Lifecycle, lifecycle } from "../steps";
import { detailedDiff, knownOutputs } from "./preview";
import { decode, Empty, encode, withState } from "./wire";

/** What the calls need of the provider that they are made on. */
export interface Surroundings {
  run(): Run;
  /** `isNew` if this process drew it, so that the update after a preview will have another. */
  identity(urn: string): Promise<{ stack: string; isNew?: boolean }>;
  /** Reads the stack's state as it is now. */
  checkpoint(urn: string): Promise<Checkpoint | undefined>;
  folder?: string;
}

const contextIn = (properties: Values): Partial<StepContext> => valuesOf(properties[META]);

const amended = (properties: Values, more: Partial<HostContext>): Values => ({
  ...properties,
  [META]: { ...contextIn(properties), ...more },
});

/** Only the step gets it. On record, it would differ from every later declaration. */
const timed = (properties: Values, action: Action, seconds: number): Values =>
  amended(properties, { timeouts: seconds > 0 ? { [action]: seconds * SECOND } : undefined });

const untimed = (properties: Values = {}): Values => amended(properties, { timeouts: undefined });

export class Resources {
  /** The resources whose object this run has deleted or found gone, by their URN's key. */
  private readonly vacated = new Set<string>();
  /** A `get` reads as an import does, but only an import is checked afterwards. */
  private readonly unchecked = new Map<string, Imported>();

  constructor(
    private readonly around: Surroundings,
    private readonly kinds: readonly Kind[] = KINDS,
  ) {}

  async check(request: rpc.CheckRequest): Promise<rpc.CheckResponse> {
    const urn = request.getUrn();
    const olds = decode(request.getOlds()).values;
    const { values, secrets } = decode(request.getNews());
    // A resource keeps the identity that it was made with, whichever version of the plugin serves it.
    const stack = contextIn(olds).stack ?? (await this.around.identity(urn)).stack;
    const context: HostContext = {
      urn,
      stack,
      folder: this.around.folder,
      secrets: secrets.length > 0 ? secrets : undefined,
    };
    await this.confirmImport(context);
    if (!(META in olds)) await this.refuseToReplaceRetained(context);
    const { inputs = {}, failures = [] } = await this.steps(urn).check(olds, {
      ...values,
      [META]: context,
    });
    return new rpc.CheckResponse()
      .setInputs(encode(inputs, secrets, "inputs"))
      .setFailuresList(failures.map(({ reason }) => new rpc.CheckFailure().setReason(reason)));
  }

  async diff(request: rpc.DiffRequest): Promise<rpc.DiffResponse> {
    const urn = request.getUrn();
    const olds = decode(request.getOlds()).values;
    const news = amended(decode(request.getNews()).values, { urn });
    const {
      changes,
      replaces = [],
      plan,
    } = await this.steps(urn).diff(request.getId(), olds, {
      ...news,
      [IGNORED]: request.getIgnorechangesList(),
    });
    const { DIFF_NONE, DIFF_SOME } = rpc.DiffResponse.DiffChanges;
    const response = new rpc.DiffResponse().setChanges(changes ? DIFF_SOME : DIFF_NONE);
    if (!changes) return response;
    for (const [path, diff] of detailedDiff(plan, olds, news))
      response.getDetaileddiffMap().set(path, diff);
    return response
      .setHasdetaileddiff(true)
      .setDiffsList([...new Set(plan.changed.map((path) => path.split(".")[0] ?? path))])
      .setReplacesList(replaces)
      .setDeletebeforereplace(true);
  }

  async create(request: rpc.CreateRequest): Promise<rpc.CreateResponse> {
    const urn = request.getUrn();
    const kind = this.kindAt(urn);
    const { values, secrets } = decode(request.getProperties());
    const outputs = (properties?: Values): ReturnType<typeof encode> =>
      encode(untimed(properties), secrets);
    if (request.getPreview()) {
      const known = knownOutputs(kind, values);
      const { isNew } = await this.around.identity(urn);
      if (isNew && isNamedFor(String(known.name), contextIn(values).owner ?? "")) delete known.name;
      return new rpc.CreateResponse().setProperties(encode(known, secrets));
    }
    await this.refuseToCreateFirst(urn, values);
    // The engine shows `ignoreChanges` to no create, and `keep` needs a group's from the start.
    const begun = kind.group && (await this.around.checkpoint(urn))?.creating;
    const ignored = begun?.findLast((one) => one.urn === urn)?.ignoreChanges;
    const inputs = amended(values, { ignored: ignored?.map(parsePropertyPath) });
    try {
      const { id, outs } = await this.steps(urn).create(
        timed(inputs, "create", request.getTimeout()),
      );
      return new rpc.CreateResponse().setId(id).setProperties(outputs(outs));
    } catch (error) {
      throw withState(error, outputs);
    }
  }

  async read(request: rpc.ReadRequest): Promise<rpc.ReadResponse> {
    const urn = request.getUrn();
    const { values, secrets } = decode(request.getProperties());
    if (!(META in values)) return this.import(urn, request.getId());
    const { id = "", props } = await this.steps(urn).read(
      request.getId(),
      amended(values, { urn }),
    );
    if (!props) this.vacated.add(keyOf(urn));
    const all = [...secrets, ...(contextIn(values).secrets ?? [])];
    return new rpc.ReadResponse().setId(id).setProperties(props && encode(props, all));
  }

  async update(request: rpc.UpdateRequest): Promise<rpc.UpdateResponse> {
    const urn = request.getUrn();
    const olds = decode(request.getOlds()).values;
    const { values, secrets } = decode(request.getNews());
    const outputs = (properties?: Values): ReturnType<typeof encode> =>
      encode(untimed(properties), secrets);
    if (request.getPreview())
      return new rpc.UpdateResponse().setProperties(
        encode(knownOutputs(this.kindAt(urn), values, olds), secrets),
      );
    try {
      const { outs } = await this.steps(urn).update(request.getId(), olds, {
        ...timed(values, "update", request.getTimeout()),
        [IGNORED]: request.getIgnorechangesList(),
      });
      return new rpc.UpdateResponse().setProperties(outputs(outs));
    } catch (error) {
      throw withState(error, outputs);
    }
  }

  async delete(request: rpc.DeleteRequest): Promise<object> {
    const urn = request.getUrn();
    const olds = amended(decode(request.getProperties()).values, { urn });
    await this.steps(urn).delete(request.getId(), timed(olds, "delete", request.getTimeout()));
    this.vacated.add(keyOf(urn));
    return new Empty();
  }

  private kindAt(urn: string): Kind {
    const token = typeOf(urn);
    const kind = this.kinds.find(({ type }) => type === ownType(token));
    if (kind) return kind;
    throw new Error(
      `This release of pulumi-accelerators has no resource ${token}. Check the type, or upgrade the package.`,
    );
  }

  private steps(urn: string): Lifecycle {
    return lifecycle(this.kindAt(urn), () => this.around.run());
  }

  private async import(urn: string, name: string): Promise<rpc.ReadResponse> {
    const [kind, run] = [this.kindAt(urn), this.around.run()];
    const { stack } = await this.around.identity(urn);
    const context = { urn, stack, owner: ownerToken(stack, urn) };
    const imported = await importResource(kind, run, context, name).catch((error: unknown) => {
      throw new Error(
        run.secrets.hide(`Could not import the ${kind.noun} ${name}: ${messageOf(error)}`),
      );
    });
    // A newer engine saves the import before it checks it, and it would then seem held already.
    await firstHoldings(run, context);
    this.unchecked.set(urn, imported);
    return new rpc.ReadResponse()
      .setId(imported.state.id)
      .setProperties(encode(join(imported.state)))
      .setInputs(encode(join({ values: imported.args, context })));
  }

  /** Two resources that held one object would each delete it. */
  private async confirmImport(context: HostContext): Promise<void> {
    const { urn } = context;
    const { objects = [], warnings = [] } = this.unchecked.get(urn) ?? {};
    if (!this.unchecked.delete(urn)) return;
    const run = this.around.run();
    const imports = run.once("imports", (): Holding[] => []);
    const holdings = [...((await firstHoldings(run, context)) ?? []), ...imports];
    for (const { id, owner } of objects) {
      const holder = holdings.find(
        (one) => one.id === id || one.parts?.includes(id) || (owner && one.record?.owner === owner),
      );
      if (!holder) continue;
      const remedy = holder.urn === urn ? "Remove its import option" : "Keep only one of the two";
      throw new Error(`${logicalNameOf(holder.urn)} already holds ${id}. ${remedy}.`);
    }
    imports.push({ urn, id: "", parts: objects.map(({ id }) => id) });
    for (const warning of warnings) run.log("warning", `${warning}.`, urn);
  }

  /** A plugin is not told of `retainOnDelete`, so the create would take the old object for its own leftover. */
  private async refuseToReplaceRetained(context: HostContext): Promise<void> {
    const holdings = await firstHoldings(this.around.run(), context);
    const old = holdings?.find(({ urn, retain }) => retain && keyOf(urn) === keyOf(context.urn));
    if (!old) return;
    throw new Error(
      `The ${this.kindAt(context.urn).noun} ${old.id} would have to be replaced, but retainOnDelete keeps it. To keep it, give the new one another name in the program. To be rid of it, first apply the old declaration without the option.`,
    );
  }

  /**
   * `--replace` and a change of provider skip `diff`, which is where a plugin asks to delete first.
   * The create would then find the old object under its own name, and the delete would follow.
   */
  private async refuseToCreateFirst(urn: string, inputs: Values): Promise<void> {
    const key = keyOf(urn);
    const holdings = await firstHoldings(this.around.run(), contextIn(inputs) as HostContext);
    if (this.vacated.has(key) || !holdings?.some((one) => one.id && keyOf(one.urn) === key)) return;
    const now = await this.around.checkpoint(urn);
    if (!now?.resources.some((one) => one.urn === urn && !one.pendingReplacement)) return;
    throw new Error(
      `Could not replace the ${this.kindAt(urn).noun}: a replacement takes over the name and the quota, so the old one has to go first. It is left as it is. Give the resource the option deleteBeforeReplace (delete_before_replace=True in Python), and run this again.`,
    );
  }
}
