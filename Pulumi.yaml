name: pulumi-accelerators
description: TPUs and device profiles, declared in stack config
runtime: nodejs
main: examples/config/index.ts
