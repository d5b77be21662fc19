/** Cloud Billing's catalogue. */
import type { Hono } from "hono";
import type { Cloud } from "../google/cloud";
import { invalid, notFound } from "../google/errors";
import { authenticate, type GoogleEnv, page, PAGING, readQuery } from "../google/methods";
import { refuseIfDisabled } from "../google/project";
import { COMPUTE_ENGINE, computeSkus } from "./skus";

/** Where Google lists v2, v3 and v4. */
const CLOUD_TPU = "E000-3F24-B8AA";

export function serveBilling(app: Hono<GoogleEnv>, cloud: Cloud): void {
  app.get("/v1/services/:service/skus", (c) => {
    authenticate(c, cloud);
    refuseIfDisabled(cloud, "cloudbilling.googleapis.com");
    const query = readQuery(c, [...PAGING, "currencyCode"]);
    const service = c.req.param("service");
    const name = `services/${service}`;
    if (service !== COMPUTE_ENGINE && service !== CLOUD_TPU) throw notFound(name);
    if ((query.currencyCode || "USD") !== "USD")
      throw invalid("The emulator has prices in USD only.");
    const skus = service === COMPUTE_ENGINE ? computeSkus(cloud) : {};
    return c.json(page({ cloud, name, query }, "skus", Object.keys(skus), (id) => skus[id]));
  });
}
