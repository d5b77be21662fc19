import { isDead } from "../lifecycle/health";
import { healthNow, stepFor } from "../lifecycle/kind";
import { locate } from "../lifecycle/read";
import type { LivePool } from "../pool/kind";
import { CloudError, messageOf } from "../run/errors";
import { Run } from "../run/run";
import { isPool, unmarkMembers } from "./pools";
import type { Tracked } from "./state";

/** Takes a resource's marks off its object. Returns false if they have to stay. */
export async function unmark({ kind, id, account, recorded, context }: Tracked): Promise<boolean> {
  // The commands' own pace suits a single look, but not a wait.
  const run = new Run(account.run.settings);
  const step = stepFor(kind, run, "update", { context, declared: recorded, recorded });
  try {
    return await step.withRetries(async () => {
      const live = await locate(kind, { id, values: recorded, context }, step, "direct");
      const identity = live === undefined ? undefined : kind.identify(live, context);
      if (identity?.owner !== context.owner) return true;
      if (isPool({ kind })) return unmarkMembers(live as LivePool, step);
      if (!kind.mark || !identity.markable || isDead(healthNow(kind, live, step)))
        return identity.stack === undefined;
      return kind.identify(await kind.mark(live, undefined, step), context).stack === undefined;
    });
  } catch (error) {
    throw new CloudError(
      "failed",
      run.secrets.hide(
        `the marks on ${id} could not be removed, so it stays in the stack: ${messageOf(error)}`,
      ),
    );
  }
}
