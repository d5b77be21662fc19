import { Hono } from "hono";
import { cyborgApp } from "./cyborg";
import { keystoneApp } from "./keystone";
import type { OpenStackContext, OpenStackState } from "./state";

export type { CyborgRelease } from "./releases";
export { initialOpenStackState } from "./seed";
export type { OpenStackState } from "./state";

/** Keystone under /identity and Cyborg under /accelerator. Both check their own tokens. */
export function openStackApp(context: OpenStackContext): Hono {
  return new Hono().route("/", keystoneApp(context)).route("/accelerator", cyborgApp(context));
}

/** Ends every token issued so far, as the passing of an hour would. */
export function expireTokens(state: OpenStackState): void {
  state.tokens = [];
}
