name: fpga
description: Takes an FPGA from a device profile to a bound accelerator request
runtime: nodejs
