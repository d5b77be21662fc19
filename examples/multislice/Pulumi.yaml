name: multislice
description: Four slices that are granted together
runtime: nodejs
main: index.ts
