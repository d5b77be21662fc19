import { partsOfName } from "./standard/names";

export const shellWord = (word: string): string =>
  /^[\w.:=/-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

/** The gcloud command that gets rid of a node, a queued resource or a job, safe to paste in a shell. */
export function removalCommand(id: string): string {
  const { project, location, collection, name } = partsOfName(id);
  const words: Record<string, string[]> = {
    nodes: ["compute", "tpus", "tpu-vm", "delete", name, `--zone=${location}`],
    queuedResources: [
      "compute",
      "tpus",
      "queued-resources",
      "delete",
      name,
      "--force",
      `--zone=${location}`,
    ],
    customJobs: ["ai", "custom-jobs", "cancel", name, `--region=${location}`],
  };
  return ["gcloud", ...(words[collection] ?? []), `--project=${project}`].map(shellWord).join(" ");
}
