/** `npm run bench [-- MEASURE...]`: us, OpenTofu, gcloud and the engine's floor, on one emulator. */
import { gcloudProgram } from "../scripts/peers";
import { openTofuPrefix } from "./contenders";
import { runMeasures } from "./harness";
import { delay, fifty, scale, twoHundred } from "./measures";

runMeasures({ delay, fifty, twoHundred, scale }, [gcloudProgram, openTofuPrefix]);
