name: spot-pool
description: Spot slices that are kept running, in whichever of two zones has room
runtime: nodejs
main: index.ts
