"""The compiled scheduler. README.md, beside this file, has its protocol and invariants."""

# The layers, lowest first. Each may use only the names that those before it declare under
# "Interface", which tests/project/test_layers.py checks.
include "platform/layer.pyx"
include "queue/layer.pyx"
include "arguments.pyx"
include "cancel/layer.pyx"
include "interests.pyx"
include "task/layer.pyx"
include "scheduler/layer.pyx"
