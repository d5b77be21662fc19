name: spot-fleet
description: Spot slices that wait in the queue, over two zones
runtime: nodejs
main: index.ts
