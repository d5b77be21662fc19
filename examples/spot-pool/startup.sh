#!/bin/sh
pip install "jax[tpu]"
