# An SVM for each node of the ICD tree, trained on the encounters of its parent.
extends: flat-svm
hierarchical: true
