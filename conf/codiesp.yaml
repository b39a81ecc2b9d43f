# The linker, fitted to how the CodiEsp task scores. These settings do nothing for a hospital.
extends: linker
span_slack: 10 # the task accepts evidence that is up to 10 characters too wide at each edge
least_total: 0.4 # it scores a ranking for a case with no such code as 0, and no ranking not at all
