import { INPUTS_LABEL, marked } from "../google/labels";
import { partsOfName } from "../google/standard/names";
import type { Values } from "../schema/fields";
import { plain, trim } from "../schema/outputs";
import { checked } from "../schema/parse";
import { jobFields } from "./fields";
import type { Job } from "./jobs";

/** The arguments that would run this job again. */
export function recallJob(job: Job): Values {
  const { displayName: name, ...rest } = job;
  const { project, location: region } = partsOfName(job.name);
  const { [INPUTS_LABEL]: inputsMark, ...labels } = marked(job.labels, undefined);
  const known = plain(trim(jobFields, { ...rest, name, project, region, labels })) as Values;
  return checked(jobFields, known);
}
