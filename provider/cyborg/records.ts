/** Cyborg's objects as the look-ups return them, and how each is read from a reply. */

export interface DeviceProfileInfo {
  uuid: string;
  name: string;
  description?: string;
  groups: Record<string, string>[];
  createdAt: string;
}

export type RequestState =
  "Initial" | "BindStarted" | "Bound" | "BindFailed" | "Unbound" | "UnbindFailed" | "Deleting";

export interface AcceleratorRequestInfo {
  uuid: string;
  state: RequestState;
  deviceProfileName: string;
  /** The index of the profile's group that it came from. */
  deviceProfileGroupId: number;
  hostname?: string;
  deviceRpUuid?: string;
  instanceUuid?: string;
  projectId?: string;
  /** `PCI` or `MDEV`, once bound. */
  attachHandleType?: string;
  attachHandleUuid?: string;
  /** For PCI: `domain`, `bus`, `device` and `function`. Empty until bound. */
  attachHandleInfo: Record<string, string>;
  createdAt: string;
}

export interface DeviceInfo {
  uuid: string;
  /** Such as `FPGA` or `GPU`. */
  type: string;
  vendor: string;
  model: string;
  hostname: string;
  /** `enabled` or `maintaining`. Releases before 11 give none. */
  status?: string;
  stdBoardInfo: Record<string, unknown>;
  /** Parsed if the driver wrote JSON, and otherwise its text. */
  vendorBoardInfo?: Record<string, unknown> | string;
  createdAt: string;
}

export interface DeployableInfo {
  uuid: string;
  name: string;
  /** Its resource provider in Placement, which is what a binding names. */
  rpUuid: string;
  numAccelerators: number;
  /** Its device's row number, which devices themselves never show. */
  deviceId: number;
  parentId?: number;
  rootId?: number;
  driverName?: string;
  /** What the driver reported. Programming does not change it. */
  bitstreamId?: string;
  /** Keys may repeat. */
  attributes: { key: string; value: string }[];
  /** The `rc` attribute, as a profile's `resources:` keys name it. */
  resourceClass?: string;
  /** The `trait…` attributes, as a profile's `trait:` keys name them. */
  traits: string[];
  createdAt: string;
}

export interface AttributeInfo {
  uuid: string;
  /** Its deployable's row number, which deployables themselves never show. */
  deployableId: number;
  key: string;
  value: string;
  createdAt: string;
}

/** An object as Cyborg sends it. */
export type Wire = Record<string, unknown>;

/** The fields in camelCase, less the links, which are wrong on most deployments, and the blanks. */
export function fromWire<Info>({ links, updated_at, ...wire }: Wire): Info {
  const entries = Object.entries(wire)
    .filter(([, value]) => value !== null && value !== "")
    .map(([key, value]) => [
      key.replace(/_(\w)/g, (_, letter: string) => letter.toUpperCase()),
      // Reading one profile gives its time with a space in place of the T.
      key === "created_at" ? String(value).replace(" ", "T") : value,
    ]);
  return Object.fromEntries(entries) as Info;
}

export function toDevice(wire: Wire): DeviceInfo {
  const board = embeddedJson(wire.std_board_info);
  return fromWire({
    ...wire,
    std_board_info: typeof board === "object" ? (board ?? {}) : {},
    vendor_board_info: embeddedJson(wire.vendor_board_info),
  });
}

export function toDeployable({ attributes_list, ...wire }: Wire): DeployableInfo {
  const listed = embeddedJson(attributes_list);
  const attributes = (Array.isArray(listed) ? listed : [])
    .flatMap((pair: Record<string, string>) => Object.entries(pair))
    .map(([key, value]) => ({ key, value }));
  return fromWire({
    ...wire,
    attributes,
    resource_class: attributes.find(({ key }) => key === "rc")?.value ?? null,
    traits: attributes.filter(({ key }) => key.startsWith("trait")).map(({ value }) => value),
  });
}

/** Drivers fill these columns as they please, so text that holds no object stays text. */
function embeddedJson(text: unknown): unknown {
  try {
    const parsed: unknown = JSON.parse(String(text));
    return typeof parsed === "object" ? parsed : text;
  } catch {
    return text ?? null;
  }
}
