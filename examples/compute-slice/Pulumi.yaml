name: compute-slice
description: A spot slice of four hosts in Compute Engine, in whichever of two zones has room
runtime: nodejs
main: index.ts
