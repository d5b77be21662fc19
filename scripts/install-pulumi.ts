/** Installs the engine if need be, before test files that run side by side would race to do it. */
import { pulumiFolder } from "./tools";

void pulumiFolder();
