import { createHash } from "node:crypto";
import type { OpenStackState, Token } from "./state";

export const defaultDomain = { id: "default", name: "Default" };

export const unauthorized = {
  code: 401,
  title: "Unauthorized",
  message: "The request you have made requires authentication.",
} as const;

export function liveToken(state: OpenStackState, id: string | undefined): Token | undefined {
  return state.tokens.find((token) => token.id === id && token.expiresAt > Date.now());
}

/** A token as Keystone describes it. The catalogue points back at `origin`. */
export function describeToken(state: OpenStackState, token: Token, origin: string): object {
  const user = state.users.find(({ id }) => id === token.userId);
  const project = state.projects.find(({ id }) => id === token.projectId);
  const credential = state.applicationCredentials.find(
    ({ id }) => id === token.applicationCredentialId,
  );
  return {
    methods: token.methods,
    user: { domain: defaultDomain, id: user?.id, name: user?.name, password_expires_at: null },
    audit_ids: token.auditIds,
    expires_at: keystoneTime(token.expiresAt),
    issued_at: keystoneTime(token.issuedAt),
    ...(project && { project: { domain: defaultDomain, ...project }, is_domain: false }),
    ...(token.scope === "system" && { system: { all: true } }),
    ...(token.scope !== "none" && {
      roles: token.roles.map((name) => ({ id: idOf(name), name })),
      catalog: [
        service("identity", "keystone", `${origin}/identity/v3`),
        service("accelerator", "cyborg", `${origin}/accelerator/v2`),
      ],
    }),
    ...(credential && {
      application_credential: { id: credential.id, name: credential.name, restricted: true },
    }),
  };
}

function service(type: string, name: string, url: string): object {
  const endpoints = ["public", "internal"].map((kind) => ({
    id: idOf(name + kind),
    interface: kind,
    region_id: "RegionOne",
    url,
    region: "RegionOne",
  }));
  return { endpoints, id: idOf(name), type, name };
}

function idOf(name: string): string {
  return createHash("sha256").update(name).digest("hex").slice(0, 32);
}

function keystoneTime(ms: number): string {
  return new Date(ms).toISOString().replace(/\.\d+Z$/, ".000000Z");
}
