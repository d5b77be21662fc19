import type { QueuedResourceArgs } from "../../tpu/queued-resource/fields";
import { queuedResourceKind, type QueuedResourceState } from "../../tpu/queued-resource/kind";
import { resourceClass } from "./resource";

/** A place in Cloud TPU's queue, and the slices that it is granted. */
export class QueuedResource extends resourceClass<QueuedResourceArgs, QueuedResourceState>(
  queuedResourceKind,
) {}
