"""One task of a two-worker cluster. Each line on standard input runs a step, and its end stops it."""

import os
import sys

import tensorflow as tf

task, addresses = int(sys.argv[1]), sys.argv[2:]
server = tf.distribute.Server({"worker": addresses}, job_name="worker", task_index=task)
print("ready", flush=True)

for _ in sys.stdin:
    with tf.Graph().as_default():
        with tf.device("/job:worker/task:0"):
            sent = tf.random.uniform([4])
        with tf.device("/job:worker/task:1"):
            total = tf.reduce_sum(sent * tf.random.uniform([4]))
        with tf.compat.v1.Session(server.target) as session:
            session.run(total)
    print("ran", flush=True)

# A server cannot be shut down cleanly.
os._exit(0)
