import type { Change } from "../schema/compare";
import type { Draft, Field, Values } from "../schema/fields";
import type { Action, Identity, StepContext } from "./stored-state";
import type { Problem } from "../schema/parse";
import type { Step } from "../run/step";

type Eventually<T> = T | Promise<T>;

/**
 * All that is particular to one type of resource. The shared lifecycle decides what to call and when.
 * `Spec` is the checked declaration and `Live` the object as its service reports it.
 *
 * `create`, `update` and `remove` send each write once. If one fails as transient, rate-limited or
 * busy, the lifecycle reads again and calls whichever of them is still needed.
 */
export interface Kind<Spec = Values, Live = unknown> {
  /** `module:Name`, as in the type token. */
  type: string;
  /** What messages call it. */
  noun: string;
  /** A field called `name` gets a default, and one called `adopt` allows adoption. */
  fields: Field<Spec>;
  /** The names of the outputs that are not also arguments. */
  outputs: readonly string[];
  /** In milliseconds, where `customTimeouts` gives none. */
  timeouts: Record<Action, number>;

  /** Arguments taken from the settings, from the `previous` inputs or from the environment. */
  defaults?(draft: Draft<Spec>, previous: Draft<Spec>, step: Step): Eventually<Draft<Spec>>;
  /** Rules across fields, and checks against the service. Mere doubts go to `step.warn`. */
  validate?(draft: Draft<Spec>, step: Step): Eventually<Problem[]>;

  /** The arguments that `targets` and `find` read. Preview calls those once these are known. */
  locators?: readonly string[];
  /** Names for the objects that a declaration may come to. No two resources may share one. */
  targets?(spec: Spec): string[];
  /** The objects that bear the declared name or this resource's owner token. */
  find?(spec: Spec, step: Step): Promise<Live[]>;
  /** The declaration narrowed to each place to try, in order, when one has no room. */
  placements?(spec: Spec): { label: string; spec: Spec }[];

  /** Where the service is, given the arguments or the outputs. State remembers it. */
  endpoint(values: Draft<Spec>, step: Step): Eventually<string>;
  /** Reads the object now. Undefined means that the service says it does not exist. */
  get(id: string, step: Step): Promise<Live | undefined>;
  /** As `get`, for refresh, where a list shared with other resources is fresh enough. */
  getCached?(id: string, step: Step): Promise<Live | undefined>;
  identify(live: Live, context: StepContext): Identity;
  /**
   * The read-only outputs, and each argument as the service has it (undefined if it has none).
   * Arguments whose key is left out cannot be read back, and are remembered as declared.
   * `unevenFields` lists the paths that have no single value, and so match no declaration.
   */
  observe(live: Live, step: Step): Values;
  /** Whether these outputs show an object that can only be deleted. It is then replaced. */
  isDead?(outputs: Values): boolean;
  /** Whether an object of ours was made from another declaration, where `observe` cannot tell. */
  isOutdated?(live: Live, spec: Spec, step: Step): boolean;
  /**
   * The outputs to keep when the object is gone. Without it, refresh drops the resource.
   * An update passes `spec`, and it throws if that can no longer be met.
   */
  whenGone?(outputs: Values, spec?: Spec): Values;
  /** Why this object must not be deleted to make way for `spec`. */
  replacementProblem?(live: Live, spec: Spec): Problem | undefined;

  /** Makes the object, calling `step.accepted` or `step.saw` as soon as it exists. */
  create(spec: Spec, step: Step): Promise<Live>;
  /** Waits until the object is as ready as `spec` asks. Runs after a create and before an update. */
  settle?(live: Live, spec: Spec, step: Step): Promise<Live>;
  /** Applies `changes` and waits for them. It is called with none if only the marks are wrong. */
  update?(live: Live, spec: Spec, changes: Change[], step: Step): Promise<Live>;
  /** Deletes the object and waits until it is gone. */
  remove(live: Live, step: Step): Promise<void>;
}

/** Checks a description, and gives it the type that the lifecycle handles all kinds by. */
export function defineKind<Spec, Live>(kind: Kind<Spec, Live>): Kind {
  return kind as unknown as Kind;
}
