# The ensemble, with the settings that codiesp.yaml explains.
extends: ensemble
members: [{extends: linker, span_slack: 10}, crf]
least_total: 0.4
