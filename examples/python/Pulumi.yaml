name: python
description: A spot pool and a VM from Python. docs/python.md says how to generate the SDK
runtime:
  name: python
  options:
    virtualenv: venv
plugins:
  providers:
    - name: accelerators
      path: ./node_modules/.bin
