/** The engine shows a provider one resource at a time. Only the stack's checkpoint shows them all. */
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import type { PendingOperation, StoredResource } from "../../inspect/exported";
import { kindOf } from "../../inspect/state";
import { possibleIds } from "../../lifecycle/places";
import { META } from "../../lifecycle/stored-state";
import type { HostContext } from "../../run/context";
import type { Holding } from "../../run/run";
import { isUnknown } from "../../schema/parse";

interface Checkpoint {
  resources: StoredResource[];
  /** The creates that were begun, and that left no resource. */
  creating: StoredResource[];
}

/** The stack's state, or undefined if it cannot be read. No secret is decrypted. */
export async function readCheckpoint(
  project: string,
  name: string,
  organization?: string,
): Promise<Checkpoint | undefined> {
  const fullName = organization ? `${organization}/${project}/${name}` : name;
  try {
    const { stdout } = await promisify(execFile)(
      "pulumi",
      ["stack", "export", "--non-interactive", `--stack=${fullName}`],
      { env: { ...process.env, PULUMI_SKIP_UPDATE_CHECK: "true" }, maxBuffer: Infinity },
    );
    const { deployment } = JSON.parse(stdout);
    const all: StoredResource[] = deployment?.resources ?? [];
    const pending: PendingOperation[] = deployment?.pending_operations ?? [];
    const resources = all.filter((one) => one.id && !one.delete);
    const isHeld = (urn: string): boolean =>
      resources.some((one) => one.urn === urn && !one.pendingReplacement);
    const creating = pending.filter(({ type }) => type === "creating").map((one) => one.resource);
    return { resources, creating: creating.filter(({ urn }) => !isHeld(urn)) };
  } catch {
    return undefined;
  }
}

export async function readHoldings({
  urn,
  organization,
  stack,
}: HostContext): Promise<Holding[] | undefined> {
  const [name = "", project = ""] = urn.replace(/^urn:pulumi:/, "").split("::");
  const checkpoint = await readCheckpoint(project, name, organization);
  // Another organization may have a stack of the same name.
  if (!checkpoint || (!isUnknown(stack) && !checkpoint.resources.some(({ id }) => id === stack)))
    return undefined;
  return [
    ...checkpoint.resources.map(({ urn, id = "", type, outputs }) => ({
      urn,
      id,
      parts: kindOf(type)?.group?.partsOf(outputs ?? {}),
      record: outputs?.[META] as Holding["record"],
    })),
    ...checkpoint.creating.map(({ urn, type, inputs = {} }) => {
      const kind = kindOf(type);
      return {
        urn,
        id: "",
        possibleIds: kind && possibleIds(kind, inputs),
        parts: kind?.group && [],
      };
    }),
  ];
}
