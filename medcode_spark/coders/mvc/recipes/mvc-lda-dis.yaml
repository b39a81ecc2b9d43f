# The paper's Table 2, for discharge summaries and all codes.
extends: mvc-rlda-dis
description_weight: 0
filters: 70
