name: training-job
description: A Vertex AI job, and a second one that needs its result
runtime: nodejs
main: index.ts
