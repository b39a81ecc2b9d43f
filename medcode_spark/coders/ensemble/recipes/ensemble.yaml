# The linker and the CRF, weighed on cases that they were not trained on.
kind: ensemble
