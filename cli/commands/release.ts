/** `release`: takes resources out of a stack, and leaves their objects as they are but for the marks. */
import {
  logicalNameOf,
  messageOf,
  readState,
  type StoredResource,
  type Tracked,
  unmark,
} from "../../provider/inspect";
import { printable } from "../output/text";
import { selectWhole } from "../stack/select";
import { EXIT, type Stack, type Terminal } from "../stack/stack";

/** Pulumi would refuse too, but only after the marks had gone. */
function refuseIfTied({ name, stored }: Tracked, staying: StoredResource[]): void {
  if (stored.protect)
    throw new Error(`${name} is protected. Run \`pulumi state unprotect '${stored.urn}'\` first.`);
  const users = staying.filter(({ dependencies = [], replaceWith = [], parent, deletedWith }) =>
    [...dependencies, ...replaceWith, parent, deletedWith].includes(stored.urn),
  );
  if (users.length === 0) return;
  const names = users.map(({ urn }) => logicalNameOf(urn)).join(", ");
  throw new Error(
    `${names} cannot stay in the stack without ${name}. Release them with it, or remove that dependency and run \`pulumi up\` first.`,
  );
}

export async function release(stack: Stack, names: string[], terminal: Terminal): Promise<number> {
  const resources = await stack.resources();
  const { tracked } = readState(resources);
  const chosen = new Set(
    selectWhole(names, tracked, "which would fill it again. Release the whole pool."),
  );
  const staying = resources.filter((stored) => ![...chosen].some((one) => one.stored === stored));
  for (const one of chosen) refuseIfTied(one, staying);

  // State lists a resource after those that it depends on, and Pulumi drops it only before them.
  for (const one of tracked.filter((resource) => chosen.has(resource)).reverse()) {
    const unmarked = await unmark(one);
    await stack.forget(one.stored.urn).catch((error: unknown) => {
      throw new Error(`${one.name} is still in the stack: ${messageOf(error)} Run this again.`);
    });
    terminal.out(printable(`Released ${one.name}: ${one.id}`));
    if (unmarked) continue;
    terminal.err(
      printable(
        `${one.name} keeps this stack's marks, which the service cannot change now. Until it is gone or another stack has marked it, \`audit\` calls it a leak, and \`destroy\` stops at the guard if the stack has one.`,
      ),
    );
  }
  terminal.err(
    "Now take what was released out of the program or the config, before the next `pulumi up`.",
  );
  return EXIT.ok;
}
