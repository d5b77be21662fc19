import type { Values } from "../schema/fields";
import type { Run } from "../run/run";

interface Declaration {
  inputs: Values;
  /** The owner token and the names that the declaration may come to. */
  targets: string[];
}

/**
 * Which resource of this run stands for which object. The engine asks about one resource at a time,
 * so this is the only way to see that two of them meet. Resources go by their URN's key.
 */
export class Claims {
  private readonly declarations = new Map<string, Declaration>();
  private readonly claimants = new Map<string, string>();
  private readonly holds = new Map<string, string>();
  private lastDeclared = 0;

  private constructor(private readonly run: Run) {}

  static of(run: Run): Claims {
    return run.once("claims", () => new Claims(run));
  }

  /** Records a checked resource. Returns another that has claimed one of its targets, if any. */
  declare(key: string, declaration: Declaration): string | undefined {
    for (const target of this.declarations.get(key)?.targets ?? []) {
      if (this.claimants.get(target) === key) this.claimants.delete(target);
    }
    this.declarations.set(key, declaration);
    this.lastDeclared = Date.now();
    const rival = declaration.targets.map((target) => this.claimants.get(target)).find(Boolean);
    if (!rival) for (const target of declaration.targets) this.claimants.set(target, key);
    return rival;
  }

  /** The inputs with which the program declared this resource in this run. */
  inputsOf(key: string): Values | undefined {
    return this.declarations.get(key)?.inputs;
  }

  /** The resource whose declaration in this run comes to `target`. */
  claimantOf(target: string): string | undefined {
    return this.claimants.get(target);
  }

  hold(key: string, id: string): void {
    this.holds.set(key, id);
  }

  /** Ends a resource's hold, because it is being replaced. Returns the id that it held. */
  release(key: string): string | undefined {
    const id = this.holds.get(key);
    this.holds.delete(key);
    return id;
  }

  /** The resource, still in the program, that holds this object. */
  holderOf(id: string): string | undefined {
    return [...this.holds].find(([key, held]) => held === id && this.declarations.has(key))?.[0];
  }

  /** The ids of all that the resources seen so far hold. */
  heldIds(): string[] {
    return [...this.holds.values()];
  }

  /** Waits until the program seems to have declared all that it is going to. */
  async settled(): Promise<void> {
    const left = (): number => this.lastDeclared + this.run.pace.poll - Date.now();
    while (left() > 0) await this.run.sleep(left());
  }
}
