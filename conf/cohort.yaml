# medcode cohort conf/cohort.yaml
name: heart-failure-without-diabetes
source: either
include:
  - codes: {ICD9CM: ["428*"], ICD10CM: ["I50*"]}
exclude:
  - codes: {ICD9CM: ["250*"], ICD10CM: ["E08-E13"]}
