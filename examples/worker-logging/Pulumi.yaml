name: worker-logging
description: Keeps RPC logging on for a TPU's TensorFlow workers
runtime: nodejs
