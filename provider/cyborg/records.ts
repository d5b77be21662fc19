/** Cyborg's objects as the look-ups return them, and how each is read from a reply. */

export interface DeviceProfileInfo {
  /** The profile's UUID. */
  uuid: string;
  /** What flavors and requests call it. */
  name: string;
  /** Free text. */
  description?: string;
  /** What it asks for, one group for each deployable. */
  groups: Record<string, string>[];
  /** When the profile was made. */
  createdAt: string;
}

export type RequestState =
  "Initial" | "BindStarted" | "Bound" | "BindFailed" | "Unbound" | "UnbindFailed" | "Deleting";

export interface AcceleratorRequestInfo {
  /** The request's UUID. */
  uuid: string;
  /** How far its binding has got. */
  state: RequestState;
  /** The profile that it came from. */
  deviceProfileName: string;
  /** The index of the profile's group that it came from. */
  deviceProfileGroupId: number;
  /** The compute host that it is bound on. */
  hostname?: string;
  /** The `rpUuid` of the deployable that it is bound to. */
  deviceRpUuid?: string;
  /** The server that it is bound to. */
  instanceUuid?: string;
  /** The project that it belongs to, if Cyborg recorded one. */
  projectId?: string;
  /** `PCI` or `MDEV`, once bound. */
  attachHandleType?: string;
  /** The attach handle that it holds, once bound. */
  attachHandleUuid?: string;
  /** For PCI: `domain`, `bus`, `device` and `function`. Empty until bound. */
  attachHandleInfo: Record<string, string>;
  /** When the request was made. */
  createdAt: string;
}

export interface DeviceInfo {
  /** What `DeviceStatus` takes as `deviceUuid`. */
  uuid: string;
  /** Such as `FPGA` or `GPU`. */
  type: string;
  /** As the driver reports it, usually a PCI vendor id. */
  vendor: string;
  /** As the driver reports it. */
  model: string;
  /** The compute host that has the device. */
  hostname: string;
  /** `enabled` or `maintaining`. Releases before 11 give none. */
  status?: string;
  /** What the driver reports of the board, such as its product id. */
  stdBoardInfo: Record<string, unknown>;
  /** Parsed if the driver wrote JSON, and otherwise its text. */
  vendorBoardInfo?: Record<string, unknown> | string;
  /** When Cyborg first saw the device. */
  createdAt: string;
}

export interface DeployableInfo {
  /** What `Bitstream` takes as `deployableUuid`. */
  uuid: string;
  /** Most drivers make it from the host and the device's address. */
  name: string;
  /** Its resource provider in Placement, which is what a binding names. */
  rpUuid: string;
  /** How many accelerators it offers. */
  numAccelerators: number;
  /** Its device's row number, which devices themselves never show. */
  deviceId: number;
  /** The row number of the deployable that it is part of. */
  parentId?: number;
  /** The row number of the outermost deployable that it is part of. */
  rootId?: number;
  /** The driver that reported it. */
  driverName?: string;
  /** What the driver reported. Programming does not change it. */
  bitstreamId?: string;
  /** Keys may repeat. */
  attributes: {
    /** Such as `rc` or `trait0`. */
    key: string;
    /** Such as a resource class or a trait. */
    value: string;
  }[];
  /** The `rc` attribute, as a profile's `resources:` keys name it. */
  resourceClass?: string;
  /** The `trait…` attributes, as a profile's `trait:` keys name them. */
  traits: string[];
  /** When Cyborg first saw the deployable. */
  createdAt: string;
}

export interface AttributeInfo {
  /** The attribute's UUID. */
  uuid: string;
  /** Its deployable's row number, which deployables themselves never show. */
  deployableId: number;
  /** Such as `rc` or `trait0`. */
  key: string;
  /** Such as a resource class or a trait. */
  value: string;
  /** When the attribute was made. */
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
