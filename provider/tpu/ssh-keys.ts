/** Adds a key to a TPU's `ssh-keys`, from which Google's guest agent makes the account. */
import { whySkipped } from "../google/rehearsal";
import { zonalName } from "../google/compute/names";
import { locationName } from "../google/standard/names";
import type { PublicKey } from "../lifecycle/inspection";
import { atOnce } from "../run/at-once";
import { CloudError } from "../run/errors";
import type { Step } from "../run/step";
import { type Values, valuesOf } from "../schema/fields";
import { waitForNode } from "./node/lifecycle";
import { writeNode } from "./node/patch";
import { nodeStore } from "./node/read";
import { hasNoMaps } from "./queued-resource/hidden-maps";
import { type Instance, metadataOf } from "./slice/objects";
import type { SliceStatus } from "./slice/observe";
import { computeApi } from "./slice/store";
import { setMetadata } from "./slice/update";

type Metadata = Record<string, string>;

const KEYS = "ssh-keys";

const isOn = (value = ""): boolean => /^(true|1|y|yes)$/i.test(value);

function holds({ [KEYS]: keys = "" }: Metadata, { user, key }: PublicKey): boolean {
  // Those that the console adds expire.
  return keys
    .split("\n")
    .some((line) => line.startsWith(`${user}:${key}`) && !line.includes("expireOn"));
}

/** Not everyone who may change a TPU may read its project, and the key works on the TPU either way. */
function projectMetadata(project: string, { run }: Step): Promise<Metadata> {
  return run.once(`metadata of ${project}`, async () => {
    if (whySkipped(run, "computeEndpoint")) return {};
    const found = await computeApi(run)
      .get<{ commonInstanceMetadata?: Instance["metadata"] }>(`projects/${project}`)
      .catch(() => undefined);
    return metadataOf({ metadata: found?.commonInstanceMetadata });
  });
}

/** The machine's metadata with the key, or undefined if it or its project has the key already. */
async function withKey(
  own: Metadata,
  wanted: PublicKey,
  project: string,
  step: Step,
): Promise<Metadata | undefined> {
  const shared = await projectMetadata(project, step);
  if (isOn(own["enable-oslogin"] ?? shared["enable-oslogin"]))
    throw new CloudError(
      "invalid",
      "it uses OS Login, which ignores keys in metadata. Add yours with `gcloud compute os-login ssh-keys add`, and give the user name that it prints as --user, without --install-key.",
    );
  if (holds(own, wanted) || (holds(shared, wanted) && !isOn(own["block-project-ssh-keys"])))
    return undefined;
  const line = `${wanted.user}:${wanted.key} ${wanted.user}`;
  return { ...own, [KEYS]: [own[KEYS]?.trimEnd(), line].filter(Boolean).join("\n") };
}

function refuseIfDeclared({ declared }: Step): void {
  const machine = valuesOf(declared.node ?? declared.slice ?? declared);
  if (KEYS in valuesOf(machine.metadata))
    throw new CloudError(
      "invalid",
      `its metadata declares ${KEYS}, so a key that was added would be taken off again. Add yours there, and run \`pulumi up\`.`,
    );
}

/** For a node, or for each node of a request. */
export async function installNodeKey(
  outputs: Values,
  key: PublicKey,
  step: Step,
): Promise<boolean> {
  const {
    project,
    zone,
    slices = [outputs],
  } = outputs as { project: string; zone: string; slices?: Values[] };
  const store = nodeStore(step.run, "v2");
  let wrote = false;
  await atOnce(slices, ({ name }) =>
    step.withRetries(async () => {
      const found = await store.get(`${locationName(project, zone)}/nodes/${name}`);
      if (!found) throw new CloudError("gone", `its node ${name} no longer exists.`);
      const node = await waitForNode(store, found, step);
      const metadata = await withKey(node.metadata ?? {}, key, project, step);
      if (!metadata) return;
      refuseIfDeclared(step);
      // A write replaces the whole map, and a granted node may show neither map.
      if (
        node.queuedResource &&
        hasNoMaps(node) &&
        Object.keys(valuesOf(valuesOf(step.declared.node).metadata)).length > 0
      )
        throw new CloudError(
          "invalid",
          `Google does not show its metadata, so adding a key could erase the rest. Declare ${KEYS} in its metadata instead.`,
        );
      wrote = true;
      await writeNode(store, node, new Map([["metadata", metadata]]), step);
    }),
  );
  return wrote;
}

/** gcloud would write to the project, which opens all its VMs. This opens only the slice. */
export async function installSliceKey(
  outputs: Values,
  key: PublicKey,
  step: Step,
): Promise<boolean> {
  const { project, zone, hosts } = outputs as unknown as SliceStatus & {
    project: string;
    zone: string;
  };
  let wrote = false;
  await atOnce(hosts, ({ name }) =>
    step.withRetries(async () => {
      const vm = await computeApi(step.run).send<Instance>(
        "GET",
        zonalName(project, zone, "instances", name),
      );
      const metadata = await withKey(metadataOf(vm), key, project, step);
      if (!metadata) return;
      refuseIfDeclared(step);
      wrote = true;
      await setMetadata(vm, metadata, step);
    }),
  );
  return wrote;
}
