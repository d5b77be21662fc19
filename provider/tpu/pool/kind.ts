import { policyProblems } from "../../pool/fields";
import { poolKind } from "../../pool/kind";
import type { PoolStatus } from "../../pool/outputs";
import { catalogueProblems } from "../catalogue";
import { tpuGuard } from "../guard";
import { located, locationProblems, replacementRefusal } from "../location";
import { adviseOnNetwork, nodeProblems } from "../node/rules";
import { requestProblems } from "../queued-resource/rules";
import { poolFields, type TpuPoolSpec } from "./fields";
import { memberProblems } from "./rules";
import { requestSource } from "./source";

export type PoolState = TpuPoolSpec & Required<Pick<TpuPoolSpec, "name" | "project">> & PoolStatus;

export const tpuPoolKind = poolKind(requestSource, {
  type: "tpu:Pool",
  fields: poolFields,
  ...located<TpuPoolSpec>(),
  async validate(draft, step) {
    const request = { ...draft, adopt: Boolean(draft.adopt) };
    adviseOnNetwork(step);
    return [
      ...locationProblems(draft),
      ...policyProblems(draft, step.recorded),
      ...(draft.node ? nodeProblems(draft.node, "node.") : []),
      ...memberProblems(draft),
      ...requestProblems(request, step),
      ...(await catalogueProblems(request, "v2", step)),
    ];
  },
  guard: tpuGuard,
  inspection: { configKey: "pools" },
  replacementProblem: (_live, spec, step) => replacementRefusal(spec, step),
});
