/** The engine shows a provider one resource at a time. Only the stack's checkpoint shows them all. */
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import type { HostContext } from "../../run/context";
import type { Holding } from "../../run/run";

/** What the stack's state holds, or undefined if it cannot be read. No secret is decrypted. */
export async function readCheckpoint({
  urn,
  organization,
  stack,
}: Pick<HostContext, "urn" | "organization" | "stack">): Promise<Holding[] | undefined> {
  const [name, project] = urn.replace(/^urn:pulumi:/, "").split("::");
  const fullName = organization ? `${organization}/${project}/${name}` : name;
  try {
    const { stdout } = await promisify(execFile)(
      "pulumi",
      ["stack", "export", "--non-interactive", `--stack=${fullName}`],
      { env: { ...process.env, PULUMI_SKIP_UPDATE_CHECK: "true" }, maxBuffer: Infinity },
    );
    const resources: (Holding & { delete?: boolean })[] = JSON.parse(stdout).deployment.resources;
    // Another backend may have a stack of the same name.
    if (!resources.some(({ id }) => id === stack)) return undefined;
    return resources.filter((one) => one.id && !one.delete);
  } catch {
    return undefined;
  }
}
