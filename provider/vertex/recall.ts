import { INPUTS_LABEL, marked } from "../google/labels";
import { partsOfName } from "../google/standard/names";
import { CloudError } from "../run/errors";
import type { Values } from "../schema/fields";
import { plain, trim } from "../schema/outputs";
import { describeProblems, parse } from "../schema/parse";
import { jobFields } from "./fields";
import type { Job } from "./jobs";

/** The arguments that would run this job again. */
export function recallJob(job: Job): Values {
  const { displayName: name, ...rest } = job;
  const { project, location: region } = partsOfName(job.name);
  const { [INPUTS_LABEL]: inputsMark, ...labels } = marked(job.labels, undefined);
  const known = plain(trim(jobFields, { ...rest, name, project, region, labels })) as Values;
  const { values, problems } = parse(jobFields, known);
  if (problems.length > 0) throw new CloudError("invalid", describeProblems(problems));
  return values;
}
