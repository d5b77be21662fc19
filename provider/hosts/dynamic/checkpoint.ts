/** The engine shows a provider one resource at a time. Only the stack's checkpoint shows them all. */
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import type { StoredResource } from "../../inspect/exported";
import { META } from "../../lifecycle/stored-state";
import type { HostContext } from "../../run/context";
import type { Holding } from "../../run/run";
import { isUnknown } from "../../schema/parse";

/** The resources in the stack's state, or undefined if it cannot be read. No secret is decrypted. */
export async function readCheckpoint(
  project: string,
  name: string,
  organization?: string,
): Promise<StoredResource[] | undefined> {
  const fullName = organization ? `${organization}/${project}/${name}` : name;
  try {
    const { stdout } = await promisify(execFile)(
      "pulumi",
      ["stack", "export", "--non-interactive", `--stack=${fullName}`],
      { env: { ...process.env, PULUMI_SKIP_UPDATE_CHECK: "true" }, maxBuffer: Infinity },
    );
    const resources: StoredResource[] = JSON.parse(stdout).deployment?.resources ?? [];
    return resources.filter((one) => one.id && !one.delete);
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
  const resources = await readCheckpoint(project, name, organization);
  // Another organization may have a stack of the same name.
  if (!isUnknown(stack) && !resources?.some(({ id }) => id === stack)) return undefined;
  return resources?.map(({ urn, id = "", outputs }) => ({
    urn,
    id,
    record: outputs?.[META] as Holding["record"],
  }));
}
