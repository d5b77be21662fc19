export type CyborgRelease = "11" | "16.0.1" | "master";

/** The ways in which the recorded releases differ. */
export interface Behaviour {
  /** Which forms of the OpenStack-API-Version header are read: "accelerator 2.3", "2.3" or both. */
  versionHeader: "prefixed" | "bare" | "both";
  /** Requests belong to a project, and touching a bound one takes a service token. */
  hardened: boolean;
  membersListInventory: boolean;
  readersCreateRequests: boolean;
  refusedScopes: readonly ("system" | "none")[];
}

export const behaviours: Record<CyborgRelease, Behaviour> = {
  "11": {
    versionHeader: "prefixed",
    hardened: false,
    membersListInventory: true,
    readersCreateRequests: true,
    refusedScopes: [],
  },
  "16.0.1": {
    versionHeader: "bare",
    hardened: true,
    membersListInventory: false,
    readersCreateRequests: false,
    refusedScopes: ["system", "none"],
  },
  master: {
    versionHeader: "both",
    hardened: true,
    membersListInventory: true,
    readersCreateRequests: true,
    refusedScopes: ["system"],
  },
};
