/** `npm run bench:pool [-- MEASURE...]`: a `tpu.Pool` on the real engine, against the emulator. */
import { openTofuPrefix } from "./contenders";
import { runMeasures } from "./harness";
import { heal, idle } from "./pool-keep";
import { thousand, twoHundred } from "./pool-up";

runMeasures({ heal, twoHundred, thousand, idle }, [openTofuPrefix]);
