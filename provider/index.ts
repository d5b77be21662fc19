export * as cyborg from "./cyborg";
export * as tensorflow from "./tensorflow";
export * as tpu from "./tpu";
export * as vertex from "./vertex";
export { Provider } from "./core/provider";
export type { ProviderArgs } from "./core/settings";
export { type ConfiguredResources, fromConfig } from "./from-config";
